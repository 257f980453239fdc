"""Short texts, which give a detector the least to go on."""

import subprocess
import sys

import pytest

from kcli.common.text import decoded

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
WORDS = (
    *("café", "José", "Zoë", "Müller", "São Paulo", "Åsa", "Ærø", "Ça va", "Été", "œuf", "¿Qué?"),
    *("5 €", "£5", "20°C", "Straße", "„Gruß“", "it\u2019s", "Þór", "Aÿ", "ÀÉÎ", "1\xa0234", "½"),
)
FILES = (
    "{}",
    "password={}\r\n",
    "id;name\n1;{}",
    '{{"value": "{}"}}\n',
    "# -*- coding: latin-1 -*-\nname: {}\n",
    "OTTO,{}\n",  # A font begins like this.
)


def text_of(data, size):
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    return "".join(decoded(blocks, lambda _: None))


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_of_one_word(encoding, size):
    texts = [file.format(word) for file in FILES for word in WORDS]
    assert [text_of(text.encode(encoding), size) for text in texts] == texts


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_character_of_windows_1252_alone(encoding):
    characters = bytes(range(128, 256)).decode("cp1252", "ignore")
    texts = [f"a={each}{end}" for each in characters for end in ("", "\n")]
    assert [text_of(text.encode(encoding), 1000) for text in texts] == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["😊\n", "上\n", "\n\né", "日本語" * 2000], ids=len)
def test_the_sample_may_end_inside_a_character(text, encoding):
    assert text_of(f"\ufeff{text}".encode(encoding), 1000) == text
    assert text_of(text.encode(), 1000) == text


def test_a_line_is_given_before_the_next_is_asked_for():
    blocks = iter([b"a\n", "é\n".encode("cp1252"), b"b\n"])
    texts = decoded(blocks, lambda _: None)
    assert [next(texts), next(texts), next(blocks)] == ["a\n", "é\n", b"b\n"]


def test_ascii_loads_no_detector():
    program = (
        "import sys; from kcli.common.text import read_standard_input;"
        "print(read_standard_input(), 'chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], input=b"a=1") == b"a=1 False\n"
