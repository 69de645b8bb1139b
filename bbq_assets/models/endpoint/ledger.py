"""What a batch run stores for the next run: the batches not yet collected, and what was learnt of the model."""

from dataclasses import asdict, dataclass

from bbq_assets.models.endpoint.dialect import Settings
from bbq_assets.models.protocol import Session


@dataclass
class Job:
    """Saved before its batch is started, so that a crash cannot leave a paid batch unrecorded."""

    file: str
    settings: Settings
    labels: str  # the options' labels; empty without logprobs
    batch: str | None = None
    missing: bool = False  # an earlier run could not find it


class Ledger:
    def __init__(self, session: Session) -> None:
        self._session = session
        saved = session.load("batches") or {"jobs": [], "learnt": None}
        self.jobs = [Job(**job | {"settings": Settings(*job["settings"])}) for job in saved["jobs"]]
        self.learnt = Settings(*saved["learnt"]) if saved["learnt"] else None

    @property
    def has_open_batches(self) -> bool:
        return any(job.batch for job in self.jobs)

    def save(self) -> None:
        self._session.save("batches", {"jobs": [asdict(job) for job in self.jobs], "learnt": self.learnt})
