import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from support import idx, image_root

import pennylane_qgen as qg
from pennylane_qgen._files import cache_folder
from pennylane_qgen.datasets import load_images
from pennylane_qgen.datasets.images.sources import SOURCES

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 3, 32, 32), np.uint8)
GREY, LABELS = PIXELS[:, 0, :28, :28], np.array([3, 0, 9, 1, 1], np.uint8)


def unpacked(name):
    """The test split's files, and the images that they stand for."""
    if name == "cifar10":
        return {"test_batch.bin": np.c_[LABELS, PIXELS.reshape(5, -1)].tobytes()}, PIXELS
    stored = (GREY.swapaxes(1, 2), LABELS + 1) if name == "emnist-letters" else (GREY, LABELS)
    return dict(zip(SOURCES[name].files["test"], map(idx, stored), strict=True)), GREY[:, None]


def downloads(name):
    files, buffer = unpacked(name)[0], io.BytesIO()
    if name == "cifar10":
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            member = tarfile.TarInfo("cifar-10-batches-bin/test_batch.bin")
            member.size = len(files["test_batch.bin"])
            tar.addfile(member, io.BytesIO(files["test_batch.bin"]))
        return {"cifar-10-binary.tar.gz": buffer.getvalue()}
    zipped = {f"{file}.gz": gzip.compress(data) for file, data in files.items()}
    if name != "emnist-letters":
        return zipped
    with zipfile.ZipFile(buffer, "w") as archive:
        for file, data in zipped.items():
            archive.writestr(f"gzip/{file}", data)
    return {"gzip.zip": buffer.getvalue()}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        (folder / file).write_bytes(data)


def assert_loads(name, **where):
    images, labels = load_images(name, "test", **where)
    assert images.dtype == np.float32
    assert np.allclose(images, unpacked(name)[1] / 255)
    assert labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_folders(name, packed, nested, tmp_path):
    folder = tmp_path / SOURCES[name].folders[0] if nested else tmp_path
    write(folder, downloads(name) if packed else unpacked(name)[0])
    assert_loads(name, root=tmp_path)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            data = httpd.files.get(self.path[1:])
            self.send_response(404 if data is None else 200)
            self.send_header("Content-Length", len(data or b""))
            self.end_headers()
            self.wfile.write((data or b"")[: httpd.cut])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.cut, httpd.url = [], None, f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def publish(server, name, monkeypatch):
    server.files = downloads(name)
    checksums = {file: hashlib.md5(data).hexdigest() for file, data in server.files.items()}
    monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], downloads=checksums))


@pytest.mark.parametrize("name", SOURCES)
def test_downloads_happen_once(name, server, monkeypatch):
    publish(server, name, monkeypatch)
    assert_loads(name, mirror=server.url)
    assert_loads(name, mirror=server.url)
    assert len(server.requests) == len(server.files)


@pytest.mark.parametrize("fault", ["missing", "cut off", "altered"])
def test_a_failed_download_leaves_nothing(fault, server, monkeypatch):
    publish(server, "mnist", monkeypatch)
    good = server.files
    server.cut = 50 if fault == "cut off" else None
    server.files = {"missing": {}, "cut off": good, "altered": dict.fromkeys(good, b"x")}[fault]
    with pytest.raises(OSError, match="could not download"):
        load_images("mnist", "test", mirror=server.url)
    assert not list(cache_folder("mnist").glob("*"))
    server.files, server.cut = good, None
    assert_loads("mnist", mirror=server.url)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "damage", [lambda d: d[:-40], lambda d: b"", lambda d: b"<html>" + d[9:-9]]
)
def test_damaged_files(name, packed, damage, tmp_path):
    files = downloads(name) if packed else unpacked(name)[0]
    first = next(iter(files))
    write(tmp_path, {**files, first: damage(files[first])})
    with pytest.raises(ValueError, match="truncated"):
        load_images(name, "test", tmp_path)


def test_files_that_do_not_belong_together(tmp_path):
    files, _ = unpacked("mnist")
    for labels, message in [
        (LABELS[:4], "5 images, but .* 4 labels"),
        (LABELS + 5, "other classes"),
    ]:
        write(tmp_path, {**files, "t10k-labels-idx1-ubyte": idx(labels)})
        with pytest.raises(ValueError, match=message):
            load_images("mnist", "test", tmp_path)
    with pytest.raises(FileNotFoundError, match="train-images-idx3-ubyte"):
        load_images("mnist", "train", tmp_path)


@pytest.mark.parametrize(("name", "mean"), [("mnist", 0.1307), ("fashion-mnist", 0.2860)])
def test_real_data(name, mean):
    images, labels = load_images(name, "train", image_root(name))
    assert (images.shape, labels.shape) == ((60_000, 1, 28, 28), (60_000,))
    assert images.mean() == pytest.approx(mean, abs=1e-4)


def test_mnist_is_not_mistaken_for_fashion_mnist():
    with pytest.raises(ValueError, match="is mnist's"):
        load_images("fashion-mnist", "test", image_root("mnist"))


def test_torchvisions_cifar10_is_refused_for_its_pickles(tmp_path):
    (tmp_path / "cifar-10-batches-py").mkdir()
    with pytest.raises(ValueError, match=r"torchvision.*pickles"):
        load_images("cifar10", "test", tmp_path)
    with pytest.raises(ValueError, match=r"torchvision.*pickles"):
        qg.datasets.read_images(tmp_path)
