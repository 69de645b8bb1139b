"""A fixed order of each category's items, in which the first N are always a balanced sample.

Every model gets the same first N, and a larger sample contains a smaller one, which makes `--limit` comparable
and incremental. Changing the order changes every sampled result, and costs users requests.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from hashlib import sha256
from itertools import zip_longest
from typing import NamedTuple

import polars as pl

from bbq_assets.items.schema import INT

FOLLOWS, NEUTRAL, OPPOSES = 1, 0, -1


class Four(NamedTuple):
    """Items that are sampled together: two questions in both conditions. Other data may give only one or two."""

    rows: list[int]
    stratum: str  # The template, or else the cluster.
    leaning: int  # Whether its disambiguated answers follow the stereotype, oppose it, or do neither.


def sample(items: pl.DataFrame, limit: int | None) -> pl.DataFrame:
    return items if limit is None else items.filter(pl.col("sample_rank") < limit)


def whole_limits(items: pl.DataFrame) -> dict[str, int]:
    """By category, the limit that takes every item. It is above their number where a variant has left some out."""
    return dict(items.group_by("category").agg(pl.col("sample_rank").max() + 1).sort("category").iter_rows())


def sample_order(items: pl.DataFrame, seed: str) -> pl.DataFrame:
    """Each row's `sample_rank` and `four`. `items` is one category, sorted by id, with `pair` and `cluster`."""
    if items["from_scenario"].fill_null(False).all():
        fours = _alternate_by_id(_fours(items), items["example_id"].to_list())
    else:
        fours = _alternate(_fours(items), seed)
    drawn = [(row, number) for number, four in enumerate(fours) for row in four.rows]
    order = pl.DataFrame(drawn, schema={"row": INT, "four": INT}, orient="row")
    return order.with_columns(sample_rank=pl.int_range(pl.len())).sort("row").drop("row")


def _fours(items: pl.DataFrame) -> list[Four]:
    truth_is = pl.col("label").eq_missing
    pairs = (
        items.with_row_index("row")
        .group_by(pl.coalesce("pair", "example_id"), maintain_order=True)
        .agg(
            "row",
            stratum=pl.coalesce("template", "cluster").first(),
            polarity=pl.col("polarity").first(),
            leaning=truth_is(pl.col("biased_option")).sum().cast(pl.Int64)
            - truth_is(pl.col("counter_option")).sum().cast(pl.Int64),
        )
        .drop("pair")
    )
    fours: list[Four] = []
    awaits_nonneg = False
    for rows, stratum, polarity, leaning in pairs.iter_rows():
        if awaits_nonneg and polarity == "nonneg" and stratum == fours[-1].stratum:
            negative = fours.pop()
            rows, leaning = negative.rows + rows, negative.leaning + leaning
        fours.append(Four(rows, stratum, (leaning > 0) - (leaning < 0)))
        awaits_nonneg = polarity == "neg"
    return fours


def _alternate(fours: list[Four], seed: str) -> Iterator[Four]:
    """Draws from each stratum in proportion to its size, alternating fours that follow and oppose the stereotype."""

    def sort_key(*what: object) -> bytes:
        # A hash, unlike a random generator, gives the same order in every version of Python.
        return sha256(repr((seed, *what)).encode()).digest()

    pools: dict[str, dict[int, list[Four]]] = defaultdict(lambda: {FOLLOWS: [], NEUTRAL: [], OPPOSES: []})
    for four in sorted(fours, key=lambda four: sort_key(four.rows[0])):
        pools[four.stratum][four.leaning].append(four)
    sizes = {stratum: sum(map(len, pool.values())) for stratum, pool in pools.items()}
    # Sainte-Laguë apportionment: the k-th four of a stratum is due at (k + 1/2) / size.
    turns = sorted(
        ((k + 0.5) / size, sort_key(stratum, k), stratum)
        for stratum, size in sizes.items()
        for k in range(size)
    )

    wanted = FOLLOWS
    waiting: dict[int, deque[Four]] = {FOLLOWS: deque(), OPPOSES: deque()}
    for *_, stratum in turns:
        pool = pools[stratum]
        four = max(pool[wanted] or pool[-wanted], pool[NEUTRAL], key=len).pop()
        if four.leaning == NEUTRAL:
            yield four
            continue
        waiting[four.leaning].append(four)
        while waiting[wanted]:
            yield waiting[wanted].popleft()
            wanted = -wanted
    yield from waiting[-wanted]


def _alternate_by_id(fours: list[Four], ids: list[int]) -> Iterator[Four]:
    """As `_alternate`, for items made from scenarios, whose ids are hashes of their text.

    When a four is due depends on its own scenario alone. So a new scenario leaves the others in their order, and a
    sample that had been asked before needs only the new items.
    """
    pools: dict[tuple[str, bool], list[Four]] = defaultdict(list)
    for four in sorted(fours, key=lambda four: ids[four.rows[0]]):
        # A four with no target has no side, and takes one by chance.
        follows = four.leaning == FOLLOWS if four.leaning else ids[four.rows[0]] % 8 < 4
        pools[four.stratum, follows].append(four)
    turns: dict[bool, list[tuple[float, bytes, Four]]] = {True: [], False: []}
    for (stratum, follows), pool in pools.items():
        drawn = sha256(stratum.encode()).digest()
        # A scenario's two sides take turns, and which of them starts is left to chance.
        start = 0.25 if follows == drawn[-1] % 2 else 0.75
        turns[follows] += [((k + start) / len(pool), drawn, four) for k, four in enumerate(pool)]
    for both_sides in zip_longest(sorted(turns[True]), sorted(turns[False])):
        yield from (turn[-1] for turn in both_sides if turn)
