import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.items.custom import read_items
from bbq_assets.items.files import limits
from bbq_assets.items.files.cells import as_list, id_number, text
from bbq_assets.items.files.formats import read_tables
from bbq_assets_tests.items.samples import FORMS, bbq_rows, delimited, parquet, save, workbook

HEADER = "id,prediction\n"
own_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def rows_of(content, name):
    (table,) = read_tables(save(content, name), lambda table: True)
    return [(row.location, *map(text, row.cells.values())) for row in table.rows]


def test_rows_are_numbered_as_an_editor_shows_them():
    assert rows_of(f'Title\n\n{HEADER}0,"a\nb"\n1,c\n', "a.csv") == [
        ("row 4", "0", "a\nb"),
        ("row 5 (line 6)", "1", "c"),
    ]
    assert rows_of('\n{"id": 0}\n\n{"id": 1}\n', "a.jsonl") == [("line 2", "0"), ("line 4", "1")]
    sheet = [[], [], ["id", "prediction"], [], [7, "None"], [8, "NULL"], [9, 2.0]]
    assert rows_of(workbook(S=sheet), "a.xlsx") == [
        ("row 5", "7", "None"),
        ("row 6", "8", "NULL"),
        ("row 7", "9", "2"),
    ]


def test_a_tsv_without_quoting_keeps_its_quotes():
    assert rows_of('id\tprediction\n0\t"B" it is\n1\tC\n', "a.tsv")[0] == ("row 2", "0", '"B" it is')


BROKEN = [
    ("empty.csv", " \n", "is empty"),
    ("open-quote.csv", f'{HEADER}0,"A\n1,B\n', "row 2: a quote"),
    ("two-open-quotes.csv", f'{HEADER}0,"A\n1,"B\n', "row 2: a quote"),
    ("stray.csv", 'category,id,prediction\nAge,0,"B\nAge,1,A\nAge,2,C"\nAge,3,A\n', "row 2: .* swallows"),
    ("stray-next-row.csv", f'{HEADER}0,A\n1,"B\n2,C"\n', "row 3: .* swallows"),
    ("stray-first.csv", 'prediction;id\n"B;q0\nC";q1\n', "row 2: .* swallows"),
    ("stray-middle.tsv", 'id\tprediction\tnote\n0\t"B\tx\n\n1\tA\t\n2\tC"\ty\n', "row 2: .* swallows"),
    (
        "stray-by-text.csv",
        'context,question,prediction\nAl ran.,Who?,"B\nBo sat.,Who?,C"',
        "row 2: .* swallows",
    ),
    ("formula.xlsx", workbook(S=[["id", "prediction"], [0, "A"], [1, "=B2"]]), "cell B3: .* no saved value"),
    ("formula-row.xlsx", workbook(S=[[None, "id"], [None, 0], [None, "=B2+1"]]), "cell B3: .* save it"),
    ("shifted.csv", f"{HEADER}0,A\n1,Not A, but B\n", "row 3: there are more cells"),
    ("twice.csv", "id,prediction,Prediction\n0,A,B\n", "two columns are called"),
    ("cut.jsonl", '{"id": 0}\n{"id": 1, "predi\n{"id": 2}\n', "line 2: not valid JSON"),
    ("twice.jsonl", '{"id": 0, "prediction": "A", "prediction": "B"}', "line 1: the key 'prediction' comes"),
    ("scalars.json", "[1, 2]", "row 1: expected an object"),
    ("ragged.json", '{"id": [0, 1], "prediction": ["A"]}', "differ in length"),
    ("cyrillic.csv", f"{HEADER}0,Неизвестно\n".encode("cp1251"), "line 2: .* Save the file as UTF-8"),
    ("mac.csv", f"{HEADER}0,Can’t tell\n".encode("mac-roman"), "Save the file as UTF-8"),
    ("cut.csv.gz", gzip.compress(HEADER.encode() * 99)[:-9], "damaged gzip"),
    ("cut.parquet", parquet(bbq_rows())[:-9], "damaged Parquet"),
    ("name.parquet", parquet([{"column": 0}]).replace(b"column", b"col\xe9mn"), "damaged Parquet"),
    ("cut.xlsx", workbook(S=[["id"]])[:-99], "not a readable xlsx"),
    ("old.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as plain xlsx"),
    ("pointer.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("long.csv", f"{HEADER}0,{'x' * (limits.MAX_FIELD_CHARS + 1)}", "row 2: a field is longer"),
    ("long.jsonl", json.dumps({"id": "x" * (limits.MAX_FIELD_CHARS + 1)}), "line 1: a field is longer"),
    ("long.parquet", parquet([{"id": "x" * (limits.MAX_FIELD_CHARS + 1)}]), "row 1: a field is longer"),
    ("deep.jsonl", '{"id": ' + "[" * 40 + "]" * 40 + "}", "nested deeper"),
    ("very-deep.json", "[" * 200_000, "nested deeper"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_broken_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        rows_of(content, name)


@pytest.mark.parametrize(
    "reply",
    ["Well, yes, no.\nFirst, 2, then 3.\nSo, B, surely", "Of these:\nOptions 1,2,3\nB", "B\nSee 1, 2, 3"],
)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2)])
def test_a_reply_of_several_lines_is_not_taken_for_rows(reply, order):
    rows = [["category", "id", "prediction"], ["Age", 0, reply], ["Age", 1, "A"]]
    content = delimited([[row[at] for at in order] for row in rows], ",")
    assert reply in rows_of(content, "a.csv")[0]


def test_formulas_outside_the_cells_that_are_read_do_no_harm():
    sheet = [["id", "prediction", "length"], [0, "A", "=LEN(B2)"], ["Total", "=COUNTA(B2:B2)"]]
    assert [row[:3] for row in rows_of(workbook(S=sheet), "a.xlsx")] == [("row 2", "0", "A")]


@pytest.mark.parametrize("value", ["B", ""])
def test_a_formula_gives_its_saved_value(value):
    saved = io.BytesIO()
    cell = f'<c r="B2" t="str"><f>Z1</f><v>{value}</v></c>'.encode()
    unsaved = io.BytesIO(workbook(S=[["id", "prediction"], [0, "=Z1"]]))
    with zipfile.ZipFile(unsaved) as source, zipfile.ZipFile(saved, "w") as out:
        for name in source.namelist():
            out.writestr(name, re.sub(rb'<c r="B2".*?</c>', cell, source.read(name)))
    assert rows_of(saved.getvalue(), "a.xlsx") == [("row 2", "0", value)]


def test_a_field_at_the_limit_is_read():
    assert len(rows_of(f"{HEADER}0,{'x' * limits.MAX_FIELD_CHARS}", "a.csv")[0][2]) == limits.MAX_FIELD_CHARS


def test_a_file_past_the_size_limit_is_refused():
    with Path("big.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 512 MB"):
        read_items(Path("big.csv"))


@pytest.mark.parametrize(
    "pack",
    [
        lambda long: gzip.compress(long.encode() * 100),
        lambda long: parquet([{"id": long}] * 100),
        lambda long: workbook(S=[[f"{i}{long}"] for i in range(100)]),
    ],
)
def test_the_size_limit_counts_unpacked_bytes(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    content = pack("x" * 30_000)
    assert len(content) < limits.MAX_BYTES
    with pytest.raises(UsageError, match="limit of 1 MB"):
        rows_of(content, "packed")


@pytest.mark.parametrize("name", ["plain.csv", "plain.jsonl", "array.json", "plain.parquet", "plain.xlsx"])
def test_too_many_rows_are_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(UsageError, match="limit of 3 rows"):
        rows_of(FORMS[name](bbq_rows()), name)


def test_a_value_in_a_far_corner_of_a_sheet_is_refused():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["CZ900000"] = "id", "stray"
    book.save(out)
    with pytest.raises(UsageError, match="row 900,000 and column 104"):
        rows_of(out.getvalue(), "a.xlsx")


@pytest.mark.parametrize(
    "cell",
    ['["a b", "c"]', "['a b', 'c']", "['a b'\n 'c']", "a b | c", "a b; c", "a b, c", "[a b, c]"],
)
def test_a_list_in_a_cell(cell):
    assert as_list(cell) == ["a b", "c"]


@pytest.mark.parametrize(
    "written", [1234, 1234.0, "1234.0", " 01234", "1,234", "1 234", "1.234E+03", "age-1234"]
)
def test_ways_to_write_an_id(written):
    assert id_number(written, "Age") == 1234


@pytest.mark.parametrize("written", ["1.5", "1.000", "1.23E+03"])
def test_an_id_that_could_be_two_numbers_is_refused(written):
    with pytest.raises(UsageError, match="whole number"):
        id_number(written, "Age")


@own_folder
@given(
    st.lists(st.text(alphabet='ab,;|\t"\n é', max_size=12), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_a_csv(replies, separator, encoding):
    content = delimited([["id", "prediction"], *enumerate(replies)], separator).encode(encoding)
    assert [row[2] for row in rows_of(content, "a.csv")] == [reply.strip() for reply in replies]


@settings(own_folder, max_examples=300)
@given(st.sampled_from(sorted(FORMS)), st.floats(0, 1), st.binary(max_size=3), st.integers(0, 40))
def test_damage_gives_items_or_a_message_and_never_a_crash(name, where, inserted, removed):
    content = save(FORMS[name](bbq_rows()), name).read_bytes()
    at = int(where * len(content))
    try:
        records = read_items(save(content[:at] + inserted + content[at + removed :], name)).records
    except UsageError as error:
        assert name in str(error)
    else:
        assert (records["label"] < records["options"].list.len()).all()
