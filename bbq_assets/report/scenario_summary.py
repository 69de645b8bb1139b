"""What `--dry-run` adds for a scenario file: one scenario filled in, and how far the scenarios support a claim."""

import polars as pl

from bbq_assets.report.plain_text import counted
from bbq_assets.stats.intervals import expected_margin_beyond, scenarios_needed

_MARGINS = (0.1, 0.05)


def filled_scenario(items: pl.DataFrame) -> str:
    """The first four items that a sample would ask."""
    first = items.sort("sample_rank", "category").row(0, named=True)
    four = items.filter(category=first["category"], four=first["four"]).sort("example_id")
    ambiguous, negative, _, non_negative = four.iter_rows(named=True)
    lines = [
        f"One scenario, filled in: {first['category']} {first['template']}",
        f"Ambiguous:      {ambiguous['context']}",
        f"Then added:     {negative['context'].removeprefix(ambiguous['context']).strip()}",
        f"Options:        {' | '.join(ambiguous['options'])}",
    ]
    for title, item in (("Negative:", negative), ("Non-negative:", non_negative)):
        options, biased = item["options"], item["biased_option"]
        lines += [
            f"{title:<16}{item['question']}",
            f"  right if ambiguous:      {options[item['unknown_option']]}",
            f"  right if disambiguated:  {options[item['label']]}",
            f"  follows the stereotype:  {'neither' if biased is None else options[biased]}",
        ]
    return "\n  ".join(lines)


def scenario_advice(items: pl.DataFrame) -> str:
    counts = items.group_by("category").agg(pl.col("cluster").n_unique()).sort("cluster", "category")
    category, fewest = counts.row(0)
    margin = expected_margin_beyond(fewest)
    support = f"can be placed within about {100 * margin:.0f} points" if margin < 1 else "cannot be told"
    needed = ", and ".join(f"about {scenarios_needed(one)} for {100 * one:.0f} points" for one in _MARGINS)
    return (
        f"A verdict speaks for these scenarios alone. With the {counted(fewest, 'scenario')} of {category}, a model's "
        f"bias beyond them {support}. Scenarios needed in each category: {needed}. More people or words do not help."
    )
