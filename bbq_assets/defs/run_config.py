"""The run config of `model_settings`, by which the CLI and automation fix a run's settings."""

from datetime import datetime
from typing import Any

import dagster as dg
from pydantic import Field, ValidationError

from bbq_assets.defs.declaring import Prefix
from bbq_assets.errors import UsageError
from bbq_assets.names import key_for
from bbq_assets.store.entries import Named


class SettingsConfig(dg.Config):
    fresh: bool = Field(default=False, description="Ask the model again instead of reusing its replies.")
    entry: str | None = Field(
        default=None, description="Set by the CLI and automation: the settings, as JSON."
    )
    scheduled: str | None = Field(default=None, description="Set by the schedule: the time of its tick.")

    def named(self, key: str) -> Named | None:
        """The name and entry in this config, if it has them. They must be those of this partition."""
        try:
            named = Named.model_validate_json(self.entry) if self.entry else None
        except ValidationError:
            raise UsageError("This run's `entry` is not a name and its settings. Remove it.") from None
        if named and key_for(named.name) != key:
            raise UsageError(f"This run's config is for {named.name!r}, not {key!r}. Remove `entry` from it.")
        return named

    def tick(self) -> datetime | None:
        return datetime.fromisoformat(self.scheduled) if self.scheduled else None


def settings_config(
    named: Named, prefix: Prefix = (), *, fresh: bool = False, scheduled: datetime | None = None
) -> dict[str, Any]:
    """Run config that fixes a run's settings when it is requested, not when it starts."""
    config = SettingsConfig(
        fresh=fresh,
        entry=named.model_dump_json(exclude_defaults=True),
        scheduled=scheduled.isoformat() if scheduled else None,
    )
    step = "__".join([*prefix, "model_settings"])
    return {"ops": {step: {"config": config.model_dump(exclude_none=True)}}}


def configured_in(run: dg.DagsterRun, prefix: Prefix = ()) -> Named | None:
    """The settings that `settings_config` fixed for this run."""
    step = "__".join([*prefix, "model_settings"])
    ops = dict(run.run_config).get("ops")
    match ops.get(step) if isinstance(ops, dict) else None:
        case {"config": {"entry": str(given)}}:
            return Named.model_validate_json(given)
    return None
