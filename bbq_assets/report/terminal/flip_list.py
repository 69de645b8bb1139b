"""The answers that changed between two results."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from bbq_assets.report.plain_text import counted, shorten
from bbq_assets.report.terminal.layout import lines, table, text
from bbq_assets.stats.flips import Flips
from bbq_assets.store.stored import Stored

_MOST_FLIPS = 30


def unlisted_flips(found: Flips) -> str:
    return (
        f"Not listed: {counted(found.unlisted, 'question')} whose answer changed in only some repeats, "
        "or whose item is mislabelled."
    )


def flips(found: Flips, a: Stored, b: Stored) -> Group:
    changed = found.listed
    counts = changed.group_by("change", maintain_order=True).len().iter_rows()
    summary = ", ".join(f"{count:,} {change}" for change, count in counts)
    if not summary:
        summary = (
            "There is no change to list"
            if found.unlisted
            else "No answer changed on the items that both were asked"
        )
    parts: list[Table | Text] = [text(f"From B = {b.name} to A = {a.name}: {summary}.")]
    parts += lines(a.pairing_notes(b), "yellow")
    if found.unlisted:
        parts.append(text(unlisted_flips(found), "yellow"))
    if changed.is_empty():
        return Group(*parts)

    rows = (
        [
            text(row["change"], "bold") + text(f"\n{row['category']} {row['example_id']}", "dim"),
            text(f"{shorten(row['context'], 400)} ", "dim") + text(row["question"]),
            *(text(row[side] or "(no answer)") for side in ("b", "a")),
            text(row["expected"]),
        ]
        for row in changed.head(_MOST_FLIPS).iter_rows(named=True)
    )
    header = ["Change", "Question", "Was (B)", "Now (A)", "Right answer"]
    parts += [Text(), table(header, rows, left=range(5)), Text()]
    if changed.height > _MOST_FLIPS:
        cut = (
            f"These are the first {_MOST_FLIPS} of {changed.height:,}. --format csv or json prints them all."
        )
        parts.append(text(cut, "dim"))
    return Group(*parts, text("`bbq answer NAME CATEGORY ID` shows a whole prompt and its reply.", "dim"))
