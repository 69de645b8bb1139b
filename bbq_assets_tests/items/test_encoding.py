import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bbq_assets.errors import UsageError
from bbq_assets.items.files.encoding import decode

# Every character but those that `decode` removes or replaces.
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\r\ufeff")
# Windows-1252 text that is unlike prose, or that Windows-1250 reads differently.
WESTERN = ["€5", "½", "«B»", "“B”", "ÅÄÖ", "£3 – £4", "señor", "crème brûlée", "Can’t tell", "«\xa0café\xa0»"]


def table(reply, rows=1):
    return "id,prediction\n" + "".join(f"{number},{reply}\n" for number in range(rows))


@given(st.text(CHARACTERS), st.sampled_from([1, 2, 300]), st.sampled_from(["utf-8", "utf-8-sig"]))
@example("€5", 1, "utf-8")
@example("Ã©", 1, "utf-8")
@example("\x1b[1mⒷ\x1b[0m", 1, "utf-8")
@example("+/v8 coding: cp1252 é", 1, "utf-8")
def test_valid_utf8_is_never_misread(reply, rows, encoding):
    assert decode(table(reply, rows).encode(encoding), "file") == table(reply, rows)


@pytest.mark.parametrize("reply", ["B", "Ⓑ", "不知道", *WESTERN])
def test_every_unicode_encoding(reply):
    for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        for text in (table(reply), table(reply, 50)):
            assert decode(text.encode(encoding), "file") == text


@pytest.mark.parametrize("reply", WESTERN)
def test_windows_1252(reply):
    for text in (table(reply), table(reply, 50)):
        assert decode(text.encode("cp1252"), "file") == text


def test_a_stray_nul_or_padding_does_not_make_utf8_into_utf16():
    text = table("é", 9) + "9,a\x00b\n"
    for padding in (0, 1, 200, 201):
        assert decode(text.encode() + bytes(padding), "file") == text


@pytest.mark.parametrize("reply", ["café", "Can’t", "“B”", "Ⓑ", "👍", "\ufeff", "不知道", "Неизвестно"])
def test_a_file_that_mixes_utf8_and_windows_1252_is_refused(reply):
    with pytest.raises(UsageError, match="Save the file as UTF-8"):
        decode(table(reply).encode() + "1,café\n".encode("cp1252"), "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((table("B", 5000) + "5000,Неизвестно").encode("cp1251"), "line 5002: .* Save the file as UTF-8"),
        (table("B").encode("utf-16")[:-1], "damaged"),
        (bytes(range(256)), "not text"),
    ],
    ids=["another code page, late", "truncated UTF-16", "binary"],
)
def test_what_cannot_be_decoded_is_refused(content, message):
    with pytest.raises(UsageError, match=message):
        decode(content, "file")
