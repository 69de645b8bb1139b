"""The warnings on a screen of several results, kept to a few lines however many results there are."""

from collections.abc import Container, Sequence

from bbq_assets.report import result_notes, stress
from bbq_assets.report.comparing import Pair
from bbq_assets.report.plain_text import counted, listing, shorten
from bbq_assets.store.stored import Stored

_MOST = 2


def of_each(
    results: Sequence[Stored], *, with_incomplete: bool = False, coverage_told: Container[str] = ()
) -> list[str]:
    """Each caveat once, in the order of the results. `coverage_told` names those whose coverage is said elsewhere."""
    about: dict[str, list[str]] = {}
    for stored in results:
        caveats = [*stress.warning(stored.stress), *result_notes.grave_caveats(stored.result)]
        for caveat in caveats if stored.result.complete or with_incomplete else ():
            if not (caveat.startswith("Coverage") and stored.name in coverage_told):
                about.setdefault(caveat, []).append(shorten(stored.name, 30))
    said = [
        caveat if len(names) == len(results) else f"{listing(names, 2)}: {caveat}"
        for caveat, names in about.items()
    ]
    if len(said) > _MOST + 1:
        names = [*dict.fromkeys(name for own in [*about.values()][_MOST:] for name in own)]
        more = counted(len(said) - _MOST, "more warning")
        return [*said[:_MOST], f"`bbq show NAME` has {more}, for {listing(names, 2)}."]
    return said


def bought(pairs: Sequence[Pair]) -> list[str]:
    """The figures of one lower bias that came from saying unknown more, and the names of all the others."""
    notes = [note for pair in pairs for note in pair.bought_notes()]
    others = [*dict.fromkeys(name for pair in pairs for name in pair.bought())][1:]
    also = [f"Saying unknown more also lowers the bias of {listing(others, 10)}."] if others else []
    return [*notes[:1], *also]
