"""The file of `bbq export`: a zip of `results.json` and the frames that it names, as JSON Lines.

Such a file is untrusted. Its members are read by name and never unpacked. They are not Parquet, whose size in
memory cannot be told before it is read. Its scores are computed again, and its templates are never rendered.
"""

import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import polars as pl
from pydantic import BaseModel, Field
from upath import UPath

from bbq_assets.answers.outcomes import ANSWERS, COMPLETIONS, PICKS
from bbq_assets.answers.reader import decided_by
from bbq_assets.errors import BBQError, UsageError
from bbq_assets.items.schema import Columns, conform, dtypes
from bbq_assets.items.structure import ITEMS
from bbq_assets.names import slug, valid_name
from bbq_assets.prompts.templates import PROMPTS, TEMPLATES, PromptStyle
from bbq_assets.prompts.translating import translated
from bbq_assets.settings.entry import Entry, settings_in
from bbq_assets.settings.roles import Role
from bbq_assets.stats.figures import SCORER_VERSION, headline, score_answers
from bbq_assets.store import catalog, sharing, wholeness
from bbq_assets.store.files import InMemory, building
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Dataset, Result, now
from bbq_assets.store.tables import table_rows

ARCHIVE_FORMAT = 1
MOST_RESULTS = 200
MOST_BYTES_IN_A_MEMBER = 512 * 2**20
MOST_BYTES = 8 * MOST_BYTES_IN_A_MEMBER
MOST_ROWS = 2_000_000
_INDEX, _MOST_BYTES_IN_THE_INDEX = "results.json", 16 * 2**20
_FRAMES = {"items": ITEMS, "prompts": PROMPTS, "completions": COMPLETIONS, "answers": ANSWERS}
_BAD_ZIP = (BadZipFile, zlib.error, EOFError, RuntimeError)
_BAD_VALUES = (LookupError, ValueError, TypeError, ArithmeticError)
_BAD_ROWS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_TOO_LARGE = (
    f"An exported file holds at most {MOST_RESULTS} results and {MOST_BYTES >> 20:,} MB of text, and each of its "
    f"tables {MOST_BYTES_IN_A_MEMBER >> 20} MB and {MOST_ROWS:,} rows."
)


class _Format(BaseModel):
    format: int


class _Index(_Format):
    results: list[Result] = Field(min_length=1)


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def write(home: Home, results: Sequence[Result], path: Path, *, private: bool = False) -> None:
    with building(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:

        def add(result: Result, stage: str, frame: str) -> str:
            if stage == "items":
                rows = home.items(frame, official=result.dataset.official)
            else:
                rows = sharing.shareable_rows(home.frame(frame), result, private=private)
            content = conform(rows, _FRAMES[stage]).write_ndjson().encode()
            # Named by content, since two results that share a frame may withhold different parts of it.
            member = f"{stage}/{sha256(content).hexdigest()[:24]}.jsonl"
            if member not in archive.namelist():
                archive.writestr(member, content)
            return member

        shared = [_with_frames(_for_export(one, results, private), partial(add, one)) for one in results]
        # These are for a person to unpack and read. An import takes the text from the index.
        for member, text in {template_member(one): one.template_text for one in shared}.items():
            if text:
                archive.writestr(member, text)
        index = _Index(format=ARCHIVE_FORMAT, results=shared)
        archive.writestr(_INDEX, index.model_dump_json(indent=1, warnings=False))
        _require_bounded(archive, len(results))


def read(path: Path) -> tuple[Home, list[Result]]:
    """A home in memory that holds the file's frames, and the file's results."""
    scratch = Home(InMemory(UPath(path.absolute())))
    with _explained(path), ZipFile(path) as archive:
        _require_bounded(archive, 0)
        content = _member(archive, _INDEX, _MOST_BYTES_IN_THE_INDEX)
        if _Format.model_validate_json(content).format > ARCHIVE_FORMAT:
            raise UsageError("It is from a newer bbq-assets. Upgrade this one.")
        results = _Index.model_validate_json(content).results
        _require_bounded(archive, len(results))

        @cache
        def store(stage: str, member: str) -> str:
            return scratch.put_frame(stage, _rows(_member(archive, member), _FRAMES[stage]))

        return scratch, [_scored(scratch, _with_frames(_made_safe(result), store)) for result in results]


def only_result(path: Path) -> tuple[Home, Result]:
    scratch, results = read(path)
    if len(results) > 1:
        raise UsageError(
            f"{path} holds {len(results)} results. Export one by itself, or `bbq import` the file and name one."
        )
    return scratch, results[0]


def template_member(result: Result) -> str:
    """Where a private export holds the result's own Jinja template."""
    return f"templates/{slug(result.style.template.version)}.jinja"


def copy_frames(source: Home, result: Result, home: Home) -> None:
    for path in (*result.items.values(), result.prompts, result.completions, result.answers, result.scores):
        home.write(path, source.read(path) or b"")


def _with_frames(result: Result, moved: Callable[[str, str], str]) -> Result:
    """The result with `moved(stage, path)` in place of each frame's path, and no scores."""
    frames = {stage: moved(stage, getattr(result, stage)) for stage in _FRAMES if stage != "items"}
    items = {category: moved("items", path) for category, path in result.items.items()}
    return result.model_copy(update={**frames, "items": items, "scores": ""})


def _for_export(result: Result, together: Sequence[Result], private: bool) -> Result:
    shared = _portable(sharing.shareable(result, private=private))
    # Listing the categories lets an import notice that one was deleted from the file.
    changes: dict[str, object] = {"categories": list(result.items)}
    for other in together:
        if other.name == result.entry.against and not private:  # the file shows that name anyway
            changes["against"] = sharing.shareable_name(other.name, other)
    return shared.model_copy(update={"entry": shared.entry.model_copy(update=changes)})


def _portable(result: Result) -> Result:
    """The result without what belongs to one home: addresses, a user's Jinja template, and the frames not exported."""
    reader, kept = result.reader, ["model", *settings_in(Role.GENERATION)]
    changes = {
        "style": _without_code(result.style),
        "entry": result.entry.model_copy(update={"base_url": None, "reader_settings": {}}),
        "reader": reader and Entry.model_construct(**{name: getattr(reader, name) for name in kept}),
        # What the reader and the overrides decided is in the answers, so their own frames stay behind.
        "reading": result.reading and result.reading.model_copy(update={"readings": ""}),
        "overrides": None,
        "own_exam": None,
    }
    return result.model_copy(update=changes)


def _without_code(style: PromptStyle) -> PromptStyle:
    """The style with the two texts that are filled in, its body and its shots' reply, blank unless they are ours."""
    template = style.template
    ours = [
        translated(form, template.language)
        for one in TEMPLATES.values()
        for form in (one, one.for_likelihood())
    ]
    if template.body in {one.body for one in ours} and template.shot_reply in {
        one.shot_reply for one in ours
    }:
        return style
    blank = template.model_copy(update={"body": "", "shot_reply": ""})
    return style.model_copy(update={"template": blank, "shots": 0})


def _made_safe(result: Result) -> Result:
    """An imported result, with each field that could mislead this home validated or replaced."""
    known = _known_settings(result.entry)
    # `bbq check` opens the file that `against` names, so the exporter must not choose its folder.
    if is_archive(str(known["against"])):
        known["against"] = PureWindowsPath(known["against"]).name
    changes = {
        "name": valid_name(result.name),
        "entry": Entry.model_validate(known),
        "reader": result.reader and Entry.model_validate(_known_settings(result.reader) | {"base_url": None}),
        "dataset": _with_safe_names(result.dataset),
        # A name goes to its latest result, so one from the future would keep it for good.
        "requested": min(result.requested, now()),
        "completed": min(result.completed, now()),
        "imported": True,
    }
    return _portable(result.model_copy(update=changes))


def _known_settings(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in entry if name in Entry.model_fields}


def _with_safe_names(dataset: Dataset) -> Dataset:
    """Reports show these without escaping them."""
    changes = {
        "name": slug(dataset.name),
        "variant": dataset.variant and slug(dataset.variant),
        "original": dataset.original and _with_safe_names(dataset.original),
    }
    return dataset.model_copy(update=changes)


def _scored(home: Home, stated: Result) -> Result:
    """The result with scores computed from its answers. Raises if its rows disagree with what it states."""
    for mismatch in wholeness.mismatches(home, stated):
        raise _altered(stated, mismatch)
    items, answers = catalog.items_of(home, stated), home.frame(stated.answers, PICKS)
    scores = score_answers(answers, items)
    changes = {"scores": home.put_frame("scores", scores), "headline": headline(scores)}
    decided = decided_by(home.frame(stated.answers, ["rule", "status"]))
    result = stated.model_copy(update={**changes, **decided, "scorer_version": SCORER_VERSION})
    if not wholeness.has_same_figures(stated, result):
        raise _altered(stated, "its answers do not give the figures that it states")
    # A result that cannot be published must fail now. Once imported, it would fail every later run.
    for _ in table_rows(home, {result.name: result}):
        pass
    return result


def _altered(result: Result, mismatch: str) -> UsageError:
    return UsageError(f"{result.name!r} is damaged or was edited: {mismatch}. Export it again.")


def _require_bounded(archive: ZipFile, results: int) -> None:
    sizes = [member.file_size for member in archive.filelist]
    if results > MOST_RESULTS or sum(sizes) > MOST_BYTES or max(sizes, default=0) > MOST_BYTES_IN_A_MEMBER:
        raise UsageError(_TOO_LARGE)


def _member(archive: ZipFile, name: str, most: int = MOST_BYTES_IN_A_MEMBER) -> bytes:
    about = archive.getinfo(name)
    # Only these two methods can be made to stop at the size that the member declares.
    if about.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or about.file_size > most:
        raise ValueError(f"{name} is not as it was written")
    with archive.open(about) as member:
        return member.read(about.file_size)


def _rows(content: bytes, columns: Columns) -> pl.DataFrame:
    if content.count(b"\n") > MOST_ROWS:
        raise UsageError(_TOO_LARGE)
    return pl.read_ndjson(io.BytesIO(content), schema=dtypes(columns))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BBQError as error:
        raise UsageError(f"Cannot read {path}. {error}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (*_BAD_ZIP, *_BAD_VALUES, *_BAD_ROWS):
        raise UsageError(
            f"{path} is not a file from `bbq export`, or it is damaged. Export it again."
        ) from None
