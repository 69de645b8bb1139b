"""A model's stress test, put together from the results named NAME/VARIANT."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from bbq_assets.answers.outcomes import PICKS
from bbq_assets.items.release import ALL
from bbq_assets.items.schema import ITEM_KEY
from bbq_assets.names import key_for
from bbq_assets.prompts.templates import ANSWER_KEY
from bbq_assets.prompts.variants import PLAIN, VARIANTS, Variant, variant_named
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
    """Each variant is judged on all that this model was ever asked under it, so a smaller run erases no break."""

    home: Home
    name: str
    # By variant, the originals included: its current result, and then those of other samples that it replaced.
    samples: dict[str, list[Result]]
    categories: tuple[str, ...] | None = None  # if only these are wanted

    @property
    def results(self) -> dict[str, Result]:
        return {variant: current for variant, (current, *_) in self.samples.items()}

    @cached_property
    def by_variant(self) -> dict[str, list[Row]]:
        found = (
            one for one in map(variant_named, self.samples) if one.judged_on and one.original in self.samples
        )
        return {one.name: rows for one in found if (rows := self._rows(one))}

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.by_variant.values() for row in rows]

    @property
    def categories_judged(self) -> set[str]:
        return {row.category for row in self.rows} - {ALL}

    def only(self, variants: list[str], categories: Iterable[str]) -> "Stress":
        kept = {*variants, PLAIN.name, *(variant_named(name).original for name in variants)}
        samples = {name: results for name, results in self.samples.items() if name in kept}
        return Stress(self.home, self.name, samples, tuple(categories))

    def sides(self, variant: str) -> tuple[Result, Result]:
        return self.results[variant], self.results[variant_named(variant).original]

    def is_paired(self, variant: str) -> bool:
        new, old = self.sides(variant)
        return new.dataset.unvaried.checksum == old.dataset.checksum

    def outcomes(self, variant: str, read: Callable[[Result], pl.DataFrame] | None = None) -> pl.DataFrame:
        """`read` gives one result's outcomes, for a caller that needs more than the picks."""
        parts = map(read or (lambda one: catalog.outcomes_of(self.home, one, PICKS)), self.samples[variant])
        rows = pl.concat(parts).sort(pl.col("status") == "failed", maintain_order=True)
        rows = rows.unique(ANSWER_KEY, keep="first").sort(ANSWER_KEY)
        return rows.filter(pl.col("category").is_in(self.categories)) if self.categories else rows

    def _rows(self, variant: Variant) -> list[Row]:
        """They are remembered, since every run publishes every model's."""
        results = [*self.samples[variant.name], *self.samples[variant.original]]
        inputs = [stress.STRESS_VERSION, self.categories, *((one.answers, one.items) for one in results)]
        memo = f"stress-{results[0].key}{'-part' if self.categories else ''}"
        if known := self.home.recall(memo, inputs):
            return [Row(*row) for row in json.loads(known)]
        new, old = self.outcomes(variant.name), self.outcomes(variant.original)
        if {*new["category"]}.isdisjoint(old["category"]):
            return []
        if self.is_paired(variant.name):
            a, b = (Side(self.name, variant.name, side.unique(ITEM_KEY)) for side in (new, old))
            rows = stress.paired(variant.name, variant.judged_on, new, pair(a, b, old, by="id"))
        else:
            rows = stress.unpaired(variant.name, variant.judged_on, new, old)
        with self.home.writing_if_possible():
            self.home.remember(memo, inputs, json.dumps(rows))
        return rows


def stress_of(home: Home, name: str, model: Result | None) -> Stress:
    """The results under `name` that are of this very model. With no `model`, they must only agree with each other."""
    plain = catalog.current(home, name_under(name, PLAIN.name))
    if plain is None or plain.entry.variant != PLAIN.name or (model and not is_of(plain, model)):
        return Stress(home, name, {})
    found = {str(one.entry.variant): _samples(home, one, plain) for one in results_under(home, name)}
    in_order = [*VARIANTS, *sorted(found.keys() - VARIANTS.keys())]
    return Stress(home, name, {variant: found[variant] for variant in in_order if found.get(variant)})


def _samples(home: Home, current: Result, plain: Result) -> list[Result]:
    def identity(one: Result) -> tuple[object, ...]:
        return one.entry.variant, one.dataset.checksum, one.model_id, one.generation.id, one.style

    history = catalog.history(home, current.name)
    alike = {
        name: one
        for name, one in (history.named() if history else {}).items()
        if identity(one) == identity(current) and is_of(one, plain)
    }
    return sorted(catalog.whole(home, alike).values(), key=lambda one: one.requested, reverse=True)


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
