"""prompts[model]: the sample that a model is asked, rendered as text."""

import polars as pl

from bbq_assets.benchmark.prompts import LETTERS, PROMPTS, PROMPTS_VERSION, with_repeat
from bbq_assets.benchmark.sampling import sample
from bbq_assets.benchmark.schema import ITEM_KEY, conform
from bbq_assets.pipeline.predictions import stored_predictions
from bbq_assets.pipeline.stage import Facts, Markdown, Stage
from bbq_assets.report import markdown
from bbq_assets.store.home import Home
from bbq_assets.store.manifests import Category, Dataset, Plan, Prompted


def run(home: Home, plan: Plan, categories: list[Category]) -> Prompted:
    entry, dataset = plan.entry, categories[0].dataset
    paths = {category.category: category.items for category in categories}
    items = pl.concat(home.frame(path) for path in paths.values())
    if entry.backend.asked:
        asked = sample(items, entry.limit)
        inputs = (PROMPTS_VERSION, paths, entry.limit, plan.orders, entry.repeats, plan.style.model_dump())
        prompts = home.derive("prompts", inputs, lambda: _render(plan, asked, dataset))
    else:
        # Predictions were made elsewhere, with prompts that we never saw.
        asked = stored_predictions(home, entry, dataset)
        prompts = home.put_frame("prompts", conform(with_repeat(asked), PROMPTS))
    return Prompted(
        **dict(plan),
        dataset=dataset,
        items=paths,
        items_available=items.height,
        items_asked=asked.n_unique(ITEM_KEY),
        prompts=prompts,
    )


def _render(plan: Plan, items: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    orders, repeats = plan.orders, plan.entry.repeats
    if not (dataset.adaptation and dataset.adaptation.unknown_last and plan.style.template.shows_options):
        return plan.style.render(items, orders, repeats)
    # Each four starts one rotation on from the last, so that in any sample unknown is as often in each place,
    # and a habit of picking the last option is not scored as caution. The items keep their released order.
    counted = items.select(*ITEM_KEY, "four", count=pl.col("options").list.len())
    return (
        plan.style.render(items, len(LETTERS), repeats)
        .join(counted, on=ITEM_KEY, maintain_order="left")
        .filter((pl.col("option_order") - pl.col("four")) % pl.col("count") < orders)
        .drop("four", "count")
    )


def _facts(home: Home, prompted: Prompted) -> Facts:
    facts: dict[str, object] = {"dataset": prompted.dataset.name, "items": prompted.items_asked}
    if first := home.frame(prompted.prompts, ["prompt"]).item(0, 0):
        messages = [*prompted.style.preamble(), {"role": "user", "content": first}]
        facts["first prompt"] = Markdown(markdown.conversation(messages))
    return facts


STAGE = Stage(
    name="prompts",
    description="One row is one repeat of a question in one option order, rendered as the text that the model is sent.",
    version=PROMPTS_VERSION,
    value=Prompted,
    columns=PROMPTS,
    facts=_facts,
)
