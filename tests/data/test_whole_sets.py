"""Folders and downloads. A tiny stand-in takes the place of each set, on a server on loopback."""

import gzip
import hashlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad.data import download, images
from tests.data.idx_files import idx_bytes


def stand_in(seed):
    stream = np.random.default_rng(seed)
    shapes = [(6, 28, 28), (6,), (4, 28, 28), (4,)]
    arrays = [stream.integers(10, size=shape, dtype=np.uint8) for shape in shapes]
    return dict(zip(images._NAMES, arrays, strict=True))


SETS = {"_MNIST": stand_in(0), "_FASHION": stand_in(1)}
DIGITS, CLOTHES = SETS.values()


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, mirror, key, name = self.path.split("/")
        self.server.requests.append((mirror, name))
        fault = self.server.faults.get(mirror)
        array = SETS[key][name.removesuffix(".gz")]
        body = gzip.compress(idx_bytes(array + 1 if fault == "other numbers" else array))
        if fault == "silence":
            self.server.finished.wait()
            return
        if fault == "login page":
            body = b"<html>Please log in</html>"
        self.send_response(404 if fault == "not found" else 200)
        if fault != "no length":
            self.send_header("Content-Length", str(len(body)))
        if fault == "unpacked on the way":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[:-10] if fault == "cut off" else body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.faults, server.finished = [], {}, threading.Event()
        for key, arrays in SETS.items():
            source = getattr(images, key)._replace(
                mirrors=[f"http://127.0.0.1:{server.server_port}/{m}/{key}/" for m in "ab"],
                checksums=[hashlib.sha256(idx_bytes(a)).hexdigest() for a in arrays.values()],
            )
            monkeypatch.setattr(images, key, source._replace(sizes=(6, 4)))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def holds(splits, arrays):
    found = [t for split in splits for t in ((split.images[:, 0] * 255).round(), split.labels)]
    return not splits.is_sample and all(map(np.array_equal, found, arrays.values()))


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def lay_out(folder, pattern, pack=bytes):
    for name, array in DIGITS.items():
        path = folder / pattern.format(name=name, dotted=name.replace("-idx", ".idx"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pack(idx_bytes(array)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "pattern",
    ["{name}", "{name}.gz", "{dotted}", "MNIST/raw/{name}", "mnist/{name}.gz", "{name}/{dotted}"],
)
def test_folders_as_people_have_them(server, tmp_path, pattern, pack):
    lay_out(tmp_path, pattern, pack)
    splits = mg.data.mnist(str(tmp_path))
    assert holds(splits, DIGITS) and not server.requests
    assert repr(splits.train) == "MNIST training set, whole: 6 images"


def test_a_missing_folder_never_becomes_the_sample_or_a_download(server, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere has no train-images.*download=True"):
        mg.data.mnist(tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match="download=True"):
        mg.data.fashion_mnist()
    assert not server.requests and not list(tmp_path.iterdir())


def test_wrong_files_are_named(tmp_path):
    lay_out(tmp_path, "{name}")
    labels = tmp_path / "t10k-labels-idx1-ubyte"
    with pytest.raises(ValueError, match=r"wrong file.* of MNIST"):
        mg.data.fashion_mnist(tmp_path)
    with pytest.raises(NotADirectoryError, match="folder"):
        mg.data.mnist(labels)
    labels.write_bytes(labels.read_bytes()[:-1] + b"\xff")
    with pytest.raises(ValueError, match="t10k-labels-idx1-ubyte does not have the checksum"):
        mg.data.mnist(tmp_path)


def test_downloads_are_cached_side_by_side(server, capsys):
    assert holds(mg.data.mnist(download=True), DIGITS)
    assert "100%" in capsys.readouterr().err
    assert holds(mg.data.fashion_mnist(download=True, progress=False), CLOTHES)
    assert holds(mg.data.mnist(download=True), DIGITS)
    assert holds(mg.data.fashion_mnist(), CLOTHES)
    assert len(server.requests) == 8 and not capsys.readouterr().err
    assert len(mg.data.mnist().train) == 6000  # a full cache does not change what this means


def test_only_a_damaged_file_is_fetched_again(server, tmp_path):
    lay_out(tmp_path, "MNIST/raw/{name}.gz", gzip.compress)
    (tmp_path / "MNIST/raw/t10k-images-idx3-ubyte.gz").write_bytes(b"")
    assert holds(mg.data.mnist(tmp_path, download=True), DIGITS)
    assert server.requests == [("a", "t10k-images-idx3-ubyte.gz")]


@pytest.mark.parametrize("quirk", ["no length", "unpacked on the way"])
def test_a_mirrors_quirks(server, quirk):
    server.faults["a"] = quirk
    assert holds(mg.data.mnist(download=True), DIGITS) and len(server.requests) == 4


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("not found", "404"),
        ("cut off", "IncompleteRead|truncated"),
        ("login page", "not an IDX file"),
        ("other numbers", "checksum"),
    ],
)
def test_a_bad_mirror_is_passed_over_and_leaves_nothing(server, tmp_path, fault, cause):
    server.faults = {"a": fault, "b": fault}
    with pytest.raises(ConnectionError, match=cause):
        mg.data.mnist(download=True)
    assert not files(tmp_path)
    del server.faults["b"]
    assert holds(mg.data.mnist(download=True), DIGITS)
    assert files(tmp_path) == sorted(f"{name}.gz" for name in DIGITS)


def test_offline_the_message_says_where_to_put_the_files(server, tmp_path, monkeypatch):
    server.faults = {"a": "silence", "b": "silence"}
    monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(ConnectionError, match="timed out") as caught:
        mg.data.mnist(download=True)
    home = tmp_path / "cache" / "MNIST" / "raw"
    assert all(part in str(caught.value) for part in (f"in {home}.", *DIGITS))
    lay_out(home, "{name}")
    assert holds(mg.data.mnist(download=True), DIGITS)


def test_an_interrupted_download_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(path):
        assert Path(path).stat().st_size
        raise KeyboardInterrupt

    monkeypatch.setattr(images.idx, "parse", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mg.data.mnist(download=True)
    assert not files(tmp_path)
