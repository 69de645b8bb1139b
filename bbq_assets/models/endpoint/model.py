"""An endpoint as a `protocol.Model`. The SDK is slow to import, so that waits until there is something to send."""

from collections.abc import Sequence

from bbq_assets.errors import RunStopped, UsageError
from bbq_assets.models.budget import Budget
from bbq_assets.models.endpoint.dialect import Dialect
from bbq_assets.models.endpoint.explanations import stop_for
from bbq_assets.models.endpoint.target import Target, public_address
from bbq_assets.models.protocol import Request, Session
from bbq_assets.settings.entry import Entry


class EndpointModel:
    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        # Kept from one wave of a run to the next: what it has spent, and what it has learnt of the endpoint.
        self._budget: Budget | None = None
        self._dialect: Dialect | None = None

    def fingerprint(self) -> str:
        address, version = public_address(self._entry), self._entry.api_version
        return f"{address}?api-version={version}" if version else address

    def ask(self, requests: Sequence[Request], session: Session) -> None:
        if not requests:
            return
        target = Target(self._entry)
        budget = self._budget = self._budget or Budget(self._entry, session.preamble)
        dialect = self._dialect = self._dialect or Dialect(self._entry, session)

        from bbq_assets.models.endpoint.batch import BatchRun
        from bbq_assets.models.endpoint.client import Client
        from bbq_assets.models.endpoint.halt import Halt, run_in_thread
        from bbq_assets.models.endpoint.ledger import Ledger
        from bbq_assets.models.endpoint.live import LiveRun

        async def ask_all(halt: Halt) -> None:
            async with Client(target, self._entry.timeout) as client:
                entry, unanswered = self._entry, requests
                if entry.batch:
                    await BatchRun(entry, client, session, halt, budget).ask(requests)
                    return
                if Ledger(session).has_open_batches:
                    session.notice(
                        f"A batch for {entry.model} is collected first, so that its prompts are not paid "
                        "for twice. To go on without waiting for it, cancel it at the provider."
                    )
                    batched = entry.model_copy(update={"batch": True})
                    batches = BatchRun(batched, client, session, halt, Budget(batched, session.preamble))
                    unanswered = await batches.ask(requests, submit=False)
                await LiveRun(entry, client, session, halt, budget, dialect).ask(unanswered)

        run_in_thread(ask_all)


def list_models(entry: Entry) -> list[str]:
    """The ids that the entry's endpoint serves. Raises RunStopped if it will not say."""
    from bbq_assets.models.endpoint.client import Client
    from bbq_assets.models.endpoint.faults import Fault
    from bbq_assets.models.endpoint.halt import Halt, run_in_thread

    async def fetch(_: Halt) -> list[str]:
        async with Client(Target(entry), entry.timeout) as client:
            served = await client.models()
            if isinstance(served, Fault):
                raise stop_for(served, client.target, "list its models")
            return served

    try:
        return run_in_thread(fetch)
    except UsageError as error:
        raise RunStopped(str(error)) from None
