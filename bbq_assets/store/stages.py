"""Each stage's values in the home: the one that a run made, and the latest for each partition."""

from bbq_assets.store import catalog, categories
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, Plan, Prompted, RawCategory, Result

Manifest = RawCategory | Plan
MANIFESTS: dict[str, type[Manifest]] = {
    "raw_dataset": RawCategory,
    "items": Category,
    "model_settings": Plan,
    "prompts": Prompted,
    **dict.fromkeys(["completions", "readings", "answers", "scores"], Result),
}


def frame_of(stage: str, value: Manifest) -> str | None:
    """The path of the Parquet file that this stage made. It is empty if the stage had nothing to do."""
    return getattr(value, "records" if stage == "raw_dataset" else stage, None)


def keep(home: Home, stage: str, value: Manifest, run_id: str) -> None:
    home.save(f"runs/{run_id}/{stage}.json", value)
    if isinstance(value, Plan) and stage in catalog.LATEST_FILES:
        keep_as_latest(home, stage, value)


def keep_as_latest(home: Home, stage: str, value: Plan) -> None:
    """A slow run with older settings does not displace a newer run's value."""
    path = catalog.latest_path(value.key, stage)
    with home.lock(f"latest-{value.key}"):
        kept = home.load_if_whole(path, Plan)
        if kept is None or kept.requested <= value.requested:
            home.save(path, value)


def of_run(home: Home, stage: str, key: str, run_id: str) -> Manifest | None:
    value = home.load_if_whole(f"runs/{run_id}/{stage}.json", MANIFESTS[stage])
    # A partition mapping can ask for another partition than the run's own.
    return value if value and value.key == key else None


def latest(home: Home, stage: str, key: str) -> Manifest | None:
    if stage == "scores":
        return catalog.current_at(home, key)
    if stage in catalog.LATEST_FILES:
        return home.load_if_whole(catalog.latest_path(key, stage), MANIFESTS[stage])
    raw = categories.saved(home, key)
    return categories.with_items(home, raw) if raw and stage == "items" else raw


def result_at(home: Home, stage: str, key: str, run_id: str) -> Result | None:
    """A model's result as far as this stage took it: in this run, or else most recently."""
    value = of_run(home, stage, key, run_id) or latest(home, stage, key)
    return value if isinstance(value, Result) else None
