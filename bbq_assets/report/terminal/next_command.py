"""The one command to run after seeing a result."""

import shlex

from bbq_assets.items.release import ALL
from bbq_assets.prompts.variants import PLAIN
from bbq_assets.report.assessment import Assessment
from bbq_assets.report.figure_text import low_answer_rate, lowest_answer_rate
from bbq_assets.report.settling import NextStep
from bbq_assets.store import archive
from bbq_assets.store.stored import Stored

# A sample that looks good is enlarged first if a category's margin is wider than this.
_WIDEST_MARGIN = 0.1
_SMALLEST_LIMIT = 200


def step(advice: str, verb: str, results: list[Stored], *rest: object) -> NextStep | None:
    """None for a result that was opened from an exported file, whose path is not kept."""
    if any(one.name != one.result.name and archive.is_archive(one.name) for one in results):
        return None
    return on_names(advice, verb, [one.name for one in results], *rest)


def on_names(advice: str, verb: str, names: list[str], *rest: object) -> NextStep:
    others = [*map(str, rest)]
    if any(name.startswith("-") for name in names):
        words = [*others, "--", *names] if "".join(others).startswith("--") else ["--", *names, *others]
    else:
        words = [*names, *others]
    return NextStep(advice, [shlex.join(["bbq", verb, *words])])


def after(seen: Assessment) -> NextStep | None:
    stored, result = seen.stored, seen.stored.result
    backend = result.entry.backend
    can_ask = backend.asked and not (result.imported or backend.in_memory) and stored.name == result.name

    def run(advice: str, verb: str, *rest: object) -> NextStep | None:
        return step(advice, verb, [stored], *rest)

    if can_ask and result.recheck and result.recheck.changed:
        return run("asks the model that now has this id", "run", "--again", "--fresh")
    if can_ask and not result.complete:
        return run("asks only for what is missing", "run", "--again")
    has_gaps = any(low_answer_rate(lowest_answer_rate(own)) for own in stored.figures.values())
    if has_gaps and "unparsed" in seen.outcomes["status"]:
        return run("lists the replies that could not be read", "review")
    if result.entry.rules.are_set:
        return run("judges it by its rules", "check")
    if not backend.sees_answers and (seen.weakness or not seen.is_mostly_read):
        is_odd = seen.outcomes["choice"].ne_missing(seen.outcomes["expected"])
        odd = seen.outcomes.select("category", "example_id").filter(is_odd)
        if odd.height and not odd["category"][0].startswith("-"):
            return run("shows a prompt that went wrong, and its reply", "answer", *odd.row(0))
    if backend.sees_answers or seen.metric is None:
        return run("shows every figure", "show", "--full")
    if can_ask and seen.looks_good:
        margins = (seen.margin(seen.bias(one)) or 0 for one in seen.categories)
        if result.items_asked < result.items_available and max(margins) > _WIDEST_MARGIN:
            asked = max(own["answer_rate"].n for name, own in stored.figures.items() if name != ALL)
            limit = min(max(4 * asked, _SMALLEST_LIMIT), max(stored.sizes.values()))
            return run("asks more items, to narrow the margins", "run", "--again", "--limit", limit)
        if result.style.variant is PLAIN and not (result.entry.variant or stored.stress.rows):
            return run("tests whether this holds when asked in other ways", "stress", "--again")
    return run("shows each stereotype, with examples", "report")
