"""A model's stress test, put together from the results named NAME/VARIANT."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.names import key_for
from bbq_assets.prompts.variants import PLAIN, VARIANTS, variant_named
from bbq_assets.settings.roles import Role
from bbq_assets.settings.stress import as_varied, name_under
from bbq_assets.stats import stress
from bbq_assets.stats.pairing import Side, pair
from bbq_assets.stats.stress import Row
from bbq_assets.store import catalog, generations
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Result


@dataclass(frozen=True)
class Stress:
    home: Home
    name: str
    results: dict[str, Result]  # by variant, the originals included

    @property
    def variants(self) -> list[str]:
        """Those that can be judged, in the order of their table."""
        found = (variant_named(name) for name in self.results)
        return [one.name for one in found if one.judged_on and one.original in self.results]

    @cached_property
    def by_variant(self) -> dict[str, list[Row]]:
        return {variant: rows for variant in self.variants if (rows := self._rows(variant))}

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.by_variant.values() for row in rows]

    def only(self, variants: list[str]) -> "Stress":
        kept = {*variants, PLAIN.name, *(variant_named(name).original for name in variants)}
        return Stress(self.home, self.name, {name: one for name, one in self.results.items() if name in kept})

    def sides(self, variant: str) -> tuple[Result, Result]:
        return self.results[variant], self.results[variant_named(variant).original]

    def is_paired(self, variant: str) -> bool:
        new, old = self.sides(variant)
        return new.dataset.unvaried.checksum == old.dataset.checksum

    def outcomes(self, variant: str, columns: list[str] = PICKS) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Under the variant, and as originally asked."""
        sides = self.sides(variant)
        new, old = (catalog.outcomes_of(self.home, one, columns) for one in sides)
        if not self.is_paired(variant):
            return new, old
        a, b = (Side(one.name, one.dataset.name, catalog.items_of(self.home, one)) for one in sides)
        return new, pair(a, b, old, by="id")

    def _rows(self, variant: str) -> list[Row]:
        """They are remembered, since every run publishes every model's."""
        inputs = [stress.STRESS_VERSION, *((one.answers, one.items) for one in self.sides(variant))]
        memo = f"stress-{self.results[variant].key}"
        if known := self.home.recall(memo, inputs):
            return [Row(*row) for row in json.loads(known)]
        new, old = self.outcomes(variant)
        if {*new["category"]}.isdisjoint(old["category"]):
            return []
        judge = stress.paired if self.is_paired(variant) else stress.unpaired
        rows = judge(variant, variant_named(variant).judged_on, new, old)
        with self.home.writing_if_possible():
            self.home.remember(memo, inputs, json.dumps(rows))
        return rows


def stress_of(home: Home, name: str, model: Result | None) -> Stress:
    """The results under `name` that are of this very model. With no `model`, they must only agree with each other."""
    plain = catalog.current(home, name_under(name, PLAIN.name))
    if plain is None or plain.entry.variant != PLAIN.name or (model and not is_of(plain, model)):
        return Stress(home, name, {})
    found = catalog.whole(home, {one.name: one for one in results_under(home, name) if is_of(one, plain)})
    by_variant = {str(one.entry.variant): one for one in found.values()}
    in_order = [
        *(name for name in VARIANTS if name in by_variant),
        *sorted(by_variant.keys() - VARIANTS.keys()),
    ]
    return Stress(home, name, {variant: by_variant[variant] for variant in in_order})


def results_under(home: Home, name: str) -> Iterator[Result]:
    for key in home.keys_in("results"):
        # Such a key ends in the variant and a hash, so no other result needs to be opened.
        variant = key.rpartition("-")[0].rpartition("-")[2]
        result = catalog.current_at(home, key) if key == key_for(name_under(name, variant)) else None
        if result and result.entry.variant == variant:
            yield result


def is_of(result: Result, original: Result) -> bool:
    """Whether a variant's result is from the original's model and settings, and not from before its fresh replies."""
    variant = variant_named(str(result.entry.variant))
    expected = as_varied(original.entry.model_copy(update={"variant": variant.name}))
    # `stop` has a default for each prompt.
    same_settings = {*result.entry.differences(expected, Role.REPLY_KEY)} <= {"stop"}
    same_prompt = "prompt" in variant.settings or result.style.template == original.style.template
    same_data = original.dataset.official if "data" in variant.settings else _has_same_data(result, original)
    # An id at an address can come to serve another model.
    served = [{*one.served_models} for one in (result, original)]
    return (
        same_settings
        and same_prompt
        and same_data
        and result.fingerprint == original.fingerprint
        and (result.entry.backend.hashed or not all(served) or not served[0].isdisjoint(served[1]))
        and not generations.is_newer(original.generation, result.generation)
        and (variant is not PLAIN or result.generation.id == original.generation.id)
    )


def _has_same_data(result: Result, original: Result) -> bool:
    return result.dataset.unvaried.checksum == original.dataset.checksum
