import pytest

from tinygrad_mlp.datasets.download import REMOTES


@pytest.fixture(autouse=True)
def no_real_downloads(monkeypatch, tmp_path):
    """No test can reach a real mirror or the user's cache."""
    monkeypatch.setenv("TINYGRAD_MLP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, remote in REMOTES.items():
        monkeypatch.setitem(REMOTES, name, remote._replace(mirrors=()))
