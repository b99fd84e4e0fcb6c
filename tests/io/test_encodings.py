import codecs

import pytest

from invsolve.io.delimited import read_text

WESTERN = ["Süd", "°C", "µS/cm", "m³/d", "é", "Œuvre", "–", "€", "d’eau", "±", "ÄÖÜ", "1\xa0375", "# coding: cp1251"]
OTHER = ["κ", "井戸", "Скважина", "−1", "Łódź", "💧"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be", "cp1252"]


def lines_of(path):
    return read_text(path, "text").lines


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_numbers_with_a_few_signs_come_back_as_written(write, rng, encoding):
    words = WESTERN if encoding == "cp1252" else WESTERN + OTHER
    for _ in range(150):
        numbers = rng.normal(0, 100, (rng.choice([0, 1, 2, 5, 200]), rng.integers(1, 4))).round(rng.integers(4))
        rows = [["x", "y"], *numbers.astype(str).tolist()]
        for word in rng.choice(words, rng.choice([0, 1, 2, 20])):
            rows[rng.integers(len(rows))].append(word)
        lines = list(map(str(rng.choice(list(",;\t "))).join, rows))
        assert lines_of(write(str(rng.choice(["\n", "\r\n"])).join(lines).encode(encoding))) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_one_sign_at_the_end_of_a_large_file_decides(write, encoding):
    lines = ["1234.5," * 1000] * 1500 + ["€ °C"]
    assert lines_of(write("\n".join(lines).encode(encoding))) == lines


@pytest.mark.parametrize(
    "content",
    [
        2 * codecs.BOM_UTF8 + "°C\n12".encode(),
        codecs.BOM_UTF8 + "°C\n12".encode("cp1252"),
        "°C\n12\x1a".encode("cp1252"),
        "°C\n12".encode() + bytes(40),
    ],
)
def test_stray_marks_and_padding_are_dropped(write, content):
    assert lines_of(write(content)) == ["°C", "12"]


def test_another_code_page_keeps_its_numbers(write):
    assert lines_of(write("Süd\n1,2".encode("cp850")))[1] == "1,2"
