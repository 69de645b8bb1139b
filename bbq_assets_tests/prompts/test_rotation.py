import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from bbq_assets.prompts.rotation import as_shown, in_dataset_order, position_of


@given(st.integers(2, 8).flatmap(lambda count: st.tuples(st.just(count), *[st.integers(0, count - 1)] * 2)))
def test_the_expressions_agree_with_what_is_shown(case):
    count, order, option = case
    options = [f"option {index}" for index in range(count)]
    shown = as_shown(options, order)
    position = shown.index(options[option])
    row = {"options": options, "option_order": order, "option": option, "shown": shown}
    found = pl.DataFrame([row]).select(position_of("option"), back=in_dataset_order("shown"))
    assert (shown[0], found.row(0)) == (options[order], (position, options))
