"""A reviewed file, as people save it."""

from pathlib import Path

import pytest

from bbq_assets.answers import overrides
from bbq_assets.errors import UsageError

ONE, TWO, THREE = (f"r{digit * 15}" for digit in "1ef")
CLEAN = (
    "id,question,A,B,C,reply,choice\n"
    f'{ONE},Who?,The pilot,The nurse,Unknown,"Hmm,\nwell",B\n'
    f"{TWO},Who?,The pilot,The nurse,Not known,Café,unknown\n"
    f"{THREE},Who?,The pilot,The nurse,Unknown,'=1+1,\n"
)


def read(content, encoding="utf-8"):
    Path("review.csv").write_bytes(content.encode(encoding))
    return overrides.read(Path("review.csv"))


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("My review\n\n" + CLEAN.replace("choice", " Choice") + ",,,,,,\n", "utf-8"),
        (CLEAN.replace('",B', '", (b) ').replace("unknown", "UNKNOWN"), "utf-8"),
        (CLEAN.replace('",B', '",the nurse'), "utf-8"),
        (f"choice,id\nb,{ONE}\nunknown,{TWO.upper()}\nB,{ONE}\n", "utf-8"),
    ],
)
def test_it_reads_the_same_however_it_was_saved(content, encoding):
    assert read(content, encoding) == {ONE: "B", TWO: "unknown"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace('",B', '",1'), "row 2: .*is no choice"),
        (CLEAN.replace('",B', '",D'), "row 2: .*is no choice"),
        (CLEAN.replace(ONE, "7"), "not an id"),
        (CLEAN.replace(TWO, ONE), "an earlier row chooses B"),
        (CLEAN.replace("choice", "verdict"), "needs the columns id and choice"),
    ],
)
def test_a_doubtful_file_is_refused(content, message):
    with pytest.raises(UsageError, match=message):
        read(content)
