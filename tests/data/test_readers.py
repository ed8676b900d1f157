import gzip
import tracemalloc
import unicodedata

import numpy as np
import pytest

from minigrad.data import read_idx, read_text
from minigrad.models import Corpus
from tests.data.idx_files import CODES, header, idx_bytes

GOOD = idx_bytes(np.arange(200, dtype=np.uint8).reshape(2, 100))
TEXT = "Zoë’s café\n\n“naïve” – 5 €\tÉ\n"  # noqa: RUF001


@pytest.fixture
def file(tmp_path):
    def write(data):
        (tmp_path / "file").write_bytes(data)
        return tmp_path / "file"

    return write


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("packings", range(3))
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3, 4)])
def test_idx(file, dtype, packings, shape):
    array = np.asarray(np.random.default_rng(0).integers(-100, 100, shape)).astype(dtype)
    data = idx_bytes(array)
    for _ in range(packings):
        data = gzip.compress(data)
    x = read_idx(file(data))
    assert x.shape == shape and x.tolist() == array.tolist()
    assert x.dtype == ("int32" if dtype.startswith("int") else dtype)


@pytest.mark.parametrize("data", [GOOD, gzip.compress(GOOD)], ids=["plain", "gzip"])
def test_an_idx_file_cut_anywhere_is_refused(file, data):
    for length in range(4, len(data)):
        with pytest.raises(ValueError, match="truncated"):
            read_idx(file(data[:length]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("shape", [(2**32 - 1,) * 3, (60_000, 28, 28)])
def test_a_header_that_claims_too_much_costs_no_memory(file, pack, shape):
    path = file(pack(header(shape) + np.random.default_rng(0).bytes(100_000)))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"claims shape .* holds less"):
            read_idx(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (GOOD + b"\0", "holds more"),
        (b"<html>Not found</html>", "not an IDX file.*Not found"),
        (b"PK\x03\x04", "zip archive"),
        (gzip.compress(GOOD)[:-8] + bytes(8), "damaged gzip"),
    ],
)
def test_other_faults_of_idx_files(file, data, message):
    with pytest.raises(ValueError, match=message):
        read_idx(file(data))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("encoding", "mark", "form"),
    [
        (encoding, mark, form)
        for encoding in ("utf-8", "utf-16-le", "utf-16-be")
        for mark in ("", "\ufeff")
        for form in ("NFC", "NFD")
    ]
    + [("windows-1252", "", "NFC"), ("utf-32", "", "NFC")],
)
def test_text_is_the_same_however_it_was_saved(file, encoding, mark, form, ending):
    saved = mark + unicodedata.normalize(form, TEXT).replace("\n", ending)
    assert read_text(file(saved.encode(encoding))) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["", "a", "Привет, мир\n", "你好 🙂\n", "x² ﬁ\x0c\n"])
def test_other_scripts_and_short_texts(file, encoding, text):
    assert read_text(file(text.encode(encoding))) == text


def test_another_encoding_warns_until_it_is_named(file):
    path = file("Привет\r\n".encode("cp1251"))
    with pytest.warns(UserWarning, match="encoding="):
        read_text(path)
    assert read_text(path, "cp1251") == "Привет\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("é\né\né".encode()[:-1], "not valid utf-8: line 3"),
        ("é é\r\n".encode() + "é".encode("windows-1252"), "line 2 .* mixes encodings"),
        ("abc".encode("utf-16")[:-1], "not valid utf-16"),
        (b"a\x81", "not valid windows-1252"),
        (b"%PDF-1.7", "a PDF"),
        (gzip.compress(b"text"), "gzip"),
        (bytes(range(128)), "does not look like text"),
    ],
)
def test_what_is_not_sound_text_is_refused(file, data, message):
    with pytest.raises(ValueError, match=message):
        read_text(file(data))


def test_stray_spaces_in_a_list_do_not_become_tokens(tmp_path):
    names, path = ["ada", "bo", "cy", "dee", "eve", "flo"], tmp_path / "names.txt"
    path.write_text(" \n".join(names) + "\n   \n\n")
    corpus = Corpus.from_file(path, shuffle_lines=True)
    clean = Corpus("\n".join(names), shuffle_lines=True)
    assert corpus.vocabulary.characters == "\nabcdeflovy" and corpus.train.equal(clean.train)
    path.write_text("")
    with pytest.raises(ValueError, match="holds no text"):
        Corpus.from_file(path)
