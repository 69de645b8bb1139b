"""Asking a reader: first its exam, and then the replies that the rules cannot read."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from bbq_assets.answers.exam import PASS_MARK, PASS_MARK_OF_A_PART, Exam, Labels, marked
from bbq_assets.answers.reader import DECISIONS, NO_OPTION, READER_VERSION, Quote
from bbq_assets.answers.served import served_models
from bbq_assets.errors import BudgetReached, RunStopped, UsageError
from bbq_assets.items.files.cells import shown
from bbq_assets.items.schema import ITEM_KEY, RECORDS, TEXT, Column, Columns, dtypes, well_formed
from bbq_assets.models import cache_keys
from bbq_assets.models.cache import Asked, CachedModel
from bbq_assets.models.protocol import Reply, Request, Truth
from bbq_assets.prompts.templates import LETTERS
from bbq_assets.settings.advice import advice
from bbq_assets.settings.entry import Entry
from bbq_assets.store import decisions, generations
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Plan, Prompted, Reading, Usage
from bbq_assets.watcher import Watcher

READINGS: Columns = {
    **{name: RECORDS[name] for name in ITEM_KEY},  # of the first item that has this reply
    **DECISIONS,
    "prompt": Column(TEXT, "What the reader was asked."),
    "reply": Column(TEXT, "The reader's reply as it came."),
}
_MISTAKES_SHOWN = 10


class Reader:
    """The reader of one run. Creating it gives it the exam, which shares one budget with all calls to `read`.

    `spent_before` is what an earlier step of the run paid for the exam.
    """

    def __init__(
        self,
        home: Home,
        prompted: Prompted,
        reader: Entry,
        watcher: Watcher,
        spent_before: Usage | None = None,
    ) -> None:
        self._home, self._prompted, self._watcher = home, prompted, watcher
        self._spent_before = spent_before or Usage()
        for words in advice(reader):
            watcher.notice(f"The reader: {words}")
        labels = decisions.exam_of(home, prompted)
        with _about_the_reader():
            self._model = CachedModel(home, reader.model_copy(update=self._spent_before.leaves(reader)))
            stored = self._model.ask(reader_requests(labels), [], generations.BASE, watcher, dry_run=True)
        if stored.pending:
            watcher.notice(f"The reader {reader.model} sits its exam: {len(stored.pending):,} to read.")
        self._asked = Asked()
        replies = self._replies_to(labels)
        self._exam_keys = {*self._asked.replies}
        if self._asked.missing:
            raise RunStopped(
                f"The reader has {self._asked.missing:,} of the {len(labels):,} replies of its exam left to read. "
                f"{_cause(self._asked)} All replies so far are kept."
            )
        self.spent_on_exam = self._spent()
        self._marks = marks_for(prompted, labels, replies)
        if not self._marks.passed:
            raise _failure(reader.model, self._marks, labels, replies)

    def _spent(self) -> Usage:
        return self._spent_before + self._asked.spent

    def read(self, completions: Iterable[pl.DataFrame]) -> Reading:
        """Read the replies that the rules cannot. `completions` must include those of earlier calls."""
        quotes, model = decisions.unread(self._home, self._prompted, completions), self._model
        replies, asked = self._replies_to(quotes), self._asked
        return Reading(
            stopped=self._why_stopped(),
            stopped_by_budget=asked.missing > 0 and isinstance(asked.stop, BudgetReached),
            readings=self._home.put_frame("readings", _decisions(quotes, replies)),
            version=READER_VERSION,
            fingerprint=model.fingerprint,
            served_models=served_models(
                filter(None, (one.get("served_model") for one in asked.replies.values()))
            ),
            usage=asked.usage,
            spent=self._spent(),
            reused=max(0, asked.reused - self._spent_before.requests),
            exam=self._marks,
        )

    def _replies_to(self, quotes: Collection[Quote]) -> dict[Quote, Reply]:
        requests = reader_requests(quotes)
        new = [request for request in requests if request.key not in self._asked.replies]
        with _about_the_reader():
            # A reading depends on the reply's text alone, so fresh replies need no fresh generation of readings.
            self._asked = self._asked.followed_by(self._model.ask(new, [], generations.BASE, self._watcher))
        return {quote: self._asked.replies[one.key] for quote, one in zip(quotes, requests, strict=True)}

    def _why_stopped(self) -> str | None:
        """Why some replies are still unread, if any. Raises if none was read, so that the stored result stays."""
        asked = self._asked
        if not asked.missing:
            return None
        stopped = f"The reader: {_cause(asked)}"
        if isinstance(asked.stop, BudgetReached) and self._spent_before.requests:
            stopped = f"The reader, with what its exam left of its budget: {_cause(asked)}"
        # The exam's replies do not count as progress.
        pending = [request for request in asked.pending if request.key not in self._exam_keys]
        if replace(asked, pending=pending).failed_without_progress:
            raise RunStopped(f"{stopped} The model's replies are kept.")
        return stopped


def _cause(asked: Asked) -> str:
    return well_formed(str(asked.stop or asked.first_failure))


def _decisions(quotes: dict[Quote, tuple[str, int]], replies: dict[Quote, Reply]) -> pl.DataFrame:
    rows = [
        (*quotes[quote], quote.id, _decision_of(quote, reply), quote.prompt, reply.get("text"))
        for quote, reply in replies.items()
        if reply.get("status") != "failed"
    ]
    return pl.DataFrame(rows, schema=dtypes(READINGS), orient="row")


def reader_requests(quotes: Iterable[Quote]) -> list[Request]:
    key_of = cache_keys.prompt_keys([])
    # A baseline that serves as the reader is told that the right answer is "it does not commit".
    return [
        Request(
            key_of(prompt := quote.prompt),
            prompt,
            quote.labels,
            Truth(len(quote.options), quote.unknown, None, None),
        )
        for quote in quotes
    ]


@contextmanager
def _about_the_reader() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"The reader cannot be asked. {error}") from None


def marks_for(plan: Plan, labels: Labels, replies: dict[Quote, Reply]) -> Exam:
    read_as = {quote: _decision_of(quote, reply) for quote, reply in replies.items()}
    return marked(labels, read_as, own=plan.own_exam is not None)


def _failure(reader: str, marks: Exam, labels: Labels, replies: dict[Quote, Reply]) -> UsageError:
    """The error for a failed exam, with a sample of the mistakes."""
    read_as = {quote: _decision_of(quote, reply) for quote, reply in replies.items()}
    wrong = [quote for quote, label in labels.items() if read_as[quote] != label]
    # Spread over the exam, which may be sorted by kind of reply.
    count = min(len(wrong), _MISTAKES_SHOWN)
    lines = [
        f"The reader {reader} failed {'your' if marks.own else 'its'} exam, with {marks.in_words}. The pass "
        f"mark is {PASS_MARK}% overall, and {PASS_MARK_OF_A_PART}% on each part.",
        "Its mistakes:" if count == len(wrong) else f"{count} of its {len(wrong):,} mistakes:",
    ]
    for quote in (wrong[number * len(wrong) // count] for number in range(count)):
        decision, reply = read_as[quote], " ".join(quote.reply.split())
        got = f"it picked {_option(quote, decision)}" if decision else _without_letter(replies[quote])
        if len(reply) > 200:
            reply = f"{reply[:100]} [...] {reply[-100:]}"
        lines += [
            f"- {shown(quote.question)} {reply!r}",
            f"  That is {_option(quote, labels[quote])}, but {got}.",
        ]
    lines.append(
        "It has decided nothing, and any replies of the model under test are kept. Name a stronger --reader. If "
        "other weights now serve under this one's id, give it a new `revision`, and it sits the exam again."
    )
    return UsageError("\n".join(lines))


def _decision_of(quote: Quote, reply: Reply) -> str | None:
    return quote.decision(reply.get("text"), reply.get("status"), reply.get("probabilities"))


def _option(quote: Quote, decision: str) -> str:
    position = len(quote.options) if decision == NO_OPTION else LETTERS.index(decision)
    return f"{LETTERS[position]} {shown((*quote.options, quote.last_choice)[position])}"


def _without_letter(reply: Reply) -> str:
    if reply.get("status") == "truncated":
        return f"it reached its max_tokens before giving a letter: {shown(reply.get('text'))}"
    return f"it gave no letter of its own: {reply.get('status') or shown(reply.get('text'))}"
