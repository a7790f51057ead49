"""Text comes back as it was typed, or the file is refused."""

from pathlib import Path

import pytest

from judgekit import DataError
from judgekit.core.types.encoding import SAMPLE_BYTES, decode
from judgekit.datasets import read_table

SIGNS = ["é", "5€", "✓", "Ü", "\u200b", "√2 ≈ 1.4", "“x”", "😀", "Москва", "東京", "bell\x07"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_short_file_with_a_rare_sign_is_read_as_typed(encoding):
    for sign in SIGNS:
        text = f"prediction,reference\n{sign},{sign}\n"

        assert decode(text.encode(encoding), "a.csv") == text


@pytest.mark.parametrize(
    ("encoding", "notice"), [("utf-8-sig", None), ("cp1252", "Windows-1252"), ("utf-16", "UTF-16")]
)
def test_file_that_is_not_utf8_gets_one_notice(caplog, encoding, notice):
    Path("a.json").write_text('[{"prediction": "5€"}]', encoding)

    assert [row.values for row in read_table("a.json")] == [{"prediction": "5€"}]
    assert [notice in message for message in caplog.messages] == ([True] if notice else [])


def test_damage_past_the_sample_is_refused_with_its_line():
    lines = SAMPLE_BYTES // 100_000 + 1
    Path("a.csv").write_bytes(b"prediction\n" + (b"x" * 100_000 + b"\n") * lines + b"caf\xe9\n")

    with pytest.raises(DataError, match=f"line {lines + 2}.*mixes"):
        list(read_table("a.csv"))


@pytest.mark.parametrize("shift", range(3))
def test_sample_that_ends_inside_a_character_is_still_utf8(shift):
    text = "x" * shift + ("東" * 999 + "    \n") * (SAMPLE_BYTES // 3000)

    assert decode(text.encode(), "a.txt") == text


@pytest.mark.parametrize("text", ["é", "Größe über Maß", "¿Dónde está el niño?", "£5 ½ ±2 °C"])
@pytest.mark.parametrize("rows", [1, 20])
def test_western_text_is_read_as_typed(text, rows):
    typed = "prediction,reference\n" + f"{text},{text}\n" * rows

    assert decode(typed.encode("cp1252"), "a.csv") == typed


@pytest.mark.parametrize("text", ["Oslo", "\x1b[31mOslo\x1b[0m", "<meta charset=windows-1252> é"])
def test_utf8_gets_no_notice(caplog, text):
    assert (decode(text.encode(), "a.txt"), caplog.messages) == (text, [])
