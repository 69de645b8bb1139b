"""Removing a result, and freeing what nothing needs. Neither ever deletes a reply."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from bbq_assets.names import DATED, key_for
from bbq_assets.settings.models_file import ModelsFile
from bbq_assets.store import activity, catalog, entries
from bbq_assets.store.home import FRAME_PATH, Home
from bbq_assets.store.manifests import now

# A run in another Dagster project keeps no heartbeat, so only its age says that it has ended.
_LONGEST_RUN = timedelta(days=7)
# Whatever names a frame. They are searched as text, so that a backup or a damaged file keeps its frames too.
_RECORDS = ("results", "partitions", "categories", "runs")
# Predictions are replies of which the home has no other copy.
_KEPT_FRAMES = "frames/predictions/"


@dataclass(frozen=True)
class Cleaned:
    unnamed: list[str]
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
        marked = {work: activity.has_ended(home, work) for work in home.keys_in("runs")}
        ended, busy = [*_ended_runs(home, marked, sizes)], not all(marked.values())
        unnamed = [] if busy else _unneeded_results(home, file)

        going = {path for path in sizes if path.startswith("runs/") and _run_of(path) in ended}
        going |= {
            path for name in unnamed for path in (catalog.path_of(name), *_latest_values(home, key_for(name)))
        }
        records = (path for path in sizes.keys() - going if not path.startswith("frames/"))
        needed = {frame for path in records for frame in FRAME_PATH.findall(_text(home, path))}
        frames = set() if busy else {path for path in sizes if _is_derived_frame(path)} - needed

        if not dry_run:
            for name in unnamed:
                remove(home, name)
            for run in ended:
                home.files.delete_folder(f"runs/{run}")
                home.files.delete(activity.marker(run))
                home.files.delete(f"locks/{activity.lock_name(run)}.lock")
            for path in (*frames, *_memos_of(home, frames)):
                home.files.delete(path)
    return Cleaned(unnamed, len(ended), len(frames), sum(sizes[path] for path in going | frames), busy)


def _latest_values(home: Home, key: str) -> list[str]:
    """Not its record of generations, by which the name finds its newest replies if it is run again."""
    names = home.names_in(f"partitions/{key}")
    return [f"partitions/{key}/{name}" for name in names if not name.startswith(("generation", "pending"))]


def _ended_runs(home: Home, marked: dict[str, bool], sizes: dict[str, int]) -> Iterator[str]:
    for run, path in {_run_of(path): path for path in sizes if path.startswith("runs/")}.items():
        if marked[run] if run in marked else now() - home.files.modified(path) > _LONGEST_RUN:
            yield run


def _run_of(path: str) -> str:
    return path.split("/")[1].removesuffix(".json")


def _unneeded_results(home: Home, file: ModelsFile) -> list[str]:
    results = [one.current for one in catalog.histories(home)]
    judged = [*file.entries.values(), *(result.entry for result in results if result.listed)]
    baselines = {entry.against.partition("@")[0] for entry in judged if entry.against}
    return [result.name for result in results if not result.listed and result.name not in baselines]


def _is_derived_frame(path: str) -> bool:
    return FRAME_PATH.fullmatch(path) is not None and not path.startswith(_KEPT_FRAMES)


def _memos_of(home: Home, frames: set[str]) -> list[str]:
    paths = (f"memos/{name}" for name in home.names_in("memos")) if frames else ()
    return [path for path in paths if frames & {*FRAME_PATH.findall(_text(home, path))}]


def _text(home: Home, path: str) -> str:
    return (home.read(path) or b"").decode(errors="replace")
