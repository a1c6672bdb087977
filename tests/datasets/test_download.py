"""Downloads, from a server on the loopback interface."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.datasets.tiny import ARRAYS, NAMES, assert_is_tiny, idx_bytes
from tinygrad_mlp.datasets import load
from tinygrad_mlp.datasets.download import REMOTES, Remote

FILES = {f"{name}.gz": gzip.compress(idx_bytes(ARRAYS[role])) for role, name in NAMES.items()}
CHECKSUMS = {
    role: "sha256:" + hashlib.sha256(FILES[f"{name}.gz"]).hexdigest()
    for role, name in NAMES.items()
}


class Mirrors(BaseHTTPRequestHandler):
    """The first part of the path says how the mirror behaves."""

    def do_GET(self):
        _, kind, name = self.path.split("/")
        self.server.asked.append(kind)
        body = b"<html>Please log in</html>" if kind == "wrong" else FILES[name]
        self.send_response(403 if kind == "forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:10] if kind == "cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrors(monkeypatch):
    """Point "mnist" at mirrors of the given kinds, and return the log of requests."""
    with HTTPServer(("127.0.0.1", 0), Mirrors) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def use(*kinds):
            urls = tuple(f"http://127.0.0.1:{server.server_port}/{kind}/" for kind in kinds)
            monkeypatch.setitem(REMOTES, "mnist", Remote(urls, CHECKSUMS))
            return server.asked

        yield use
        server.shutdown()


def test_each_file_is_downloaded_once(mirrors, capsys):
    asked = mirrors("good")
    assert_is_tiny(load("mnist"))
    assert_is_tiny(load("mnist"))
    assert asked == ["good"] * 4
    assert capsys.readouterr().out == ""


def test_bad_mirrors_are_passed_over_and_not_asked_again(mirrors):
    asked = mirrors("forbidden", "cut", "wrong", "good")
    assert_is_tiny(load("mnist"))
    assert asked == ["forbidden", "cut", "wrong"] + ["good"] * 4


def test_a_broken_download_is_never_kept(mirrors, tmp_path):
    mirrors("forbidden", "cut", "wrong")
    with pytest.raises(OSError, match=r"train-images.*HTTP 403.*wrong checksum.*their folder"):
        load("mnist")
    assert list((tmp_path / "cache" / "mnist").iterdir()) == []


def test_a_damaged_cache_is_mended(mirrors, tmp_path):
    asked = mirrors("good")
    load("mnist")
    (tmp_path / "cache" / "mnist" / f"{NAMES['y_test']}.gz").write_bytes(b"damaged")
    assert_is_tiny(load("mnist"))
    assert len(asked) == 5


def test_an_unusable_cache_names_the_way_out(mirrors, tmp_path):
    mirrors("good")
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.raises(OSError, match="set TINYGRAD_MLP_CACHE"):
        load("mnist")
