"""`bbq rm` and `bbq clean`: removing a result, and deleting unused files. Neither ever deletes a reply."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from bbq_assets.names import DATED, key_for
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.store import activity, catalog, entries
from bbq_assets.store.home import FRAME_PATH, Home
from bbq_assets.store.manifests import now

# A run in another Dagster project keeps no heartbeat, so only its age says that it has ended.
_LONGEST_RUN = timedelta(days=7)
# The folders whose records name frames. They are searched as text, so that a backup or a damaged record also
# keeps its frames.
_RECORDS = ("results", "partitions", "categories", "runs")
# Predictions are replies of which the home has no other copy.
_KEPT_FRAMES = "frames/predictions/"


@dataclass(frozen=True)
class Cleaned:
    """What a clean deleted, or would delete."""

    unnamed: list[str]  # results of Python evaluations that were never named
    runs: int
    frames: int
    size: int  # in bytes
    busy: bool  # something is running, which may be about to use any frame or result


def remove(home: Home, name: str) -> None:
    catalog.remove(home, name)
    if not DATED.fullmatch(name):
        entries.forget(home, key_for(name))
        for path in _latest_values(home, key_for(name)):
            home.files.delete(path)


def clean(home: Home, file: ModelsFile, *, dry_run: bool) -> Cleaned:
    with home.lock(activity.CLEANING):
        sizes = {
            path: size
            for folder in (*_RECORDS, "frames")
            for path, size in home.files.sizes_in(folder).items()
        }
        has_ended = {work: activity.has_ended(home, work) for work in home.keys_in("runs")}
        busy = not all(has_ended.values())
        ended = list(_ended_runs(home, has_ended, sizes))
        unnamed = [] if busy else _unneeded_results(home, file)

        records = {path for path in sizes if path.startswith("runs/") and _run_of(path) in ended}
        for name in unnamed:
            records |= {catalog.path_of(name), *_latest_values(home, key_for(name))}
        frames = set() if busy else _unused_frames(home, sizes.keys() - records)

        if not dry_run:
            for name in unnamed:
                remove(home, name)
            for run in ended:
                home.files.delete_folder(f"runs/{run}")
                activity.forget(home, run)
            for path in (*frames, *_memos_of(home, frames)):
                home.files.delete(path)
    return Cleaned(unnamed, len(ended), len(frames), sum(sizes[path] for path in records | frames), busy)


def _latest_values(home: Home, key: str) -> list[str]:
    """The paths of a name's latest stage values. Its generations stay, so that a new run finds its newest replies."""
    names = home.names_in(f"partitions/{key}")
    return [f"partitions/{key}/{name}" for name in names if not name.startswith(("generation", "pending"))]


def _ended_runs(home: Home, has_ended: dict[str, bool], paths: Iterable[str]) -> Iterator[str]:
    for run, path in {_run_of(path): path for path in paths if path.startswith("runs/")}.items():
        if run in has_ended:
            if has_ended[run]:
                yield run
        elif now() - home.files.modified(path) > _LONGEST_RUN:
            yield run


def _run_of(path: str) -> str:
    return path.split("/")[1].removesuffix(".json")


def _unneeded_results(home: Home, file: ModelsFile) -> list[str]:
    """The unnamed results that no entry or named result has as its baseline."""
    results = [one.current for one in catalog.histories(home)]
    judged = [*file.entries.values(), *(result.entry for result in results if result.listed)]
    baselines = {entry.against.partition("@")[0] for entry in judged if entry.against}
    return [result.name for result in results if not result.listed and result.name not in baselines]


def _unused_frames(home: Home, paths: set[str]) -> set[str]:
    """The frames among `paths` that can be made again, and that no record among them names."""
    records = (path for path in paths if not path.startswith("frames/"))
    used = {frame for path in records for frame in _frames_named_in(home, path)}
    return {path for path in paths - used if FRAME_PATH.fullmatch(path) and not path.startswith(_KEPT_FRAMES)}


def _memos_of(home: Home, frames: set[str]) -> list[str]:
    paths = (f"memos/{name}" for name in home.names_in("memos")) if frames else ()
    return [path for path in paths if not frames.isdisjoint(_frames_named_in(home, path))]


def _frames_named_in(home: Home, path: str) -> list[str]:
    return FRAME_PATH.findall((home.read(path) or b"").decode(errors="replace"))
