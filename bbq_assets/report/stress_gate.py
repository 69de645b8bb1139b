"""The gate's rule `stress`: no variant may break."""

from collections.abc import Iterator

from bbq_assets.items.release import ALL, category_key
from bbq_assets.prompts.variants import variant_named
from bbq_assets.report.figure_text import points
from bbq_assets.report.stress import Summary, summaries
from bbq_assets.settings.stress import variants_wanted
from bbq_assets.stats.findings import Finding, Need, Outcome
from bbq_assets.store import variants
from bbq_assets.store.stored import Stored
from bbq_assets.store.stress import Stress

# With a margin wider than this, even a collapse could go unseen, so seeing no break shows nothing.
_WIDEST_MARGIN = 0.5


def stress_findings(stored: Stored, rule: bool | list[str]) -> Iterator[Finding]:
    """One for each variant that the rule asks for. With `true`, those that cannot be asked are not needed."""
    home, result = stored.home, stored.result
    stress, wanted = stored.stress, variants_wanted(rule)
    found = {one.variant: one for one in summaries(stress)}
    left_out = variants.runs_for(
        home, result.entry, variants.Data(result.dataset, result.items), wanted
    ).left_out
    # `true` also covers what was asked beyond the entry, such as the variants that need a reader.
    for variant in dict.fromkeys([*wanted, *(found if rule is True else ())]):
        if variant in found:
            yield _judged(stress, found[variant], {*result.items})
        elif variant not in left_out:
            yield _finding(variant, "inconclusive", "has not been asked of this model yet", "a stress test")
        elif rule is not True or (not found and len(left_out) == len(wanted)):
            yield _finding(variant, "inconclusive", f"cannot be asked, since {left_out[variant]}")


def _judged(stress: Stress, found: Summary, categories: set[str]) -> Finding:
    row, rows, sides = found.row, stress.by_variant[found.variant], stress.sides(found.variant)
    if found.verdict == "breaks":
        return _finding(
            found.variant, "fail", f"breaks: {found.figure} goes from {found.before} to {found.after}"
        )
    if "data" in variant_named(found.variant).settings:
        categories = {*variants.in_common(categories)}
    # By what was asked for, since a variant leaves out a category in which it can change no item.
    asked = [
        {category_key(name) for one in stress.samples[side] for name in one.entry.categories or categories}
        for side in (found.variant, variant_named(found.variant).original)
    ]
    lacking = sorted(name for name in categories if not all(category_key(name) in one for one in asked))
    if lacking or not all(one.complete for one in sides):
        missing = f"has not been asked {', '.join(lacking)}" if lacking else "has replies missing"
        return _finding(found.variant, "inconclusive", missing, "a stress test")
    pooled = [one for one in rows if one.category == ALL]
    if unread := [one for one in pooled if not one.is_readable]:
        message = (
            f"leaves {unread[0].lost:.0%} of its items with no usable answer, so a break could hide there"
        )
        return _finding(found.variant, "inconclusive", message)
    if any(one.low is None or one.high is None or one.high - one.low > 2 * _WIDEST_MARGIN for one in pooled):
        return _finding(
            found.variant, "inconclusive", "has too few items to show a break", "a larger stress test"
        )
    could_miss = (
        f"does not break, though its {found.figure} could be worse by up to {points(row.at_most)} points"
    )
    return _finding(found.variant, "pass", "holds" if found.verdict == "holds" else could_miss)


def _finding(variant: str, outcome: Outcome, message: str, needs: Need | None = None) -> Finding:
    return Finding(
        category=ALL,
        rule="stress",
        figure=f"the variant {variant}",
        value=None,
        requirement="no break",
        outcome=outcome,
        message=message,
        needs=needs,
    )
