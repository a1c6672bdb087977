import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.datasets.tiny import NAMES, assert_is_tiny, write_folder
from tinygrad_mlp.datasets import load


def test_the_digits_have_one_fixed_split():
    data = load("digits")
    assert (data.x_train.shape, data.x_test.shape) == ((1442, 64), (355, 64))
    assert (data.classes, data.image_shape, data.x_train.dtype) == (10, (8, 8), np.float32)
    assert (data.x_train.min(), data.x_train.max()) == (0, 1)
    assert list(data.x_train[0, :8] * 16) == [0, 0, 5, 13, 9, 1, 0, 0]
    per_class = np.array([178, 182, 177, 183, 181, 182, 181, 179, 174, 180])
    assert list(np.bincount(data.y_test)) == list(per_class // 5)


def test_the_digits_match_their_labels():
    data = load("digits")
    means = np.array([data.x_train[data.y_train == digit].mean(axis=0) for digit in range(10)])
    nearest = ((data.x_test[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
    assert (nearest == data.y_test).mean() > 0.85


def test_a_folder_that_is_called_like_a_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "digits")
    assert load("digits").classes == 10
    assert_is_tiny(load("./digits"))
    assert_is_tiny(load(Path("digits")))
    write_folder(tmp_path / "MNIST" / "raw")
    assert_is_tiny(load("MNIST"))


@pytest.mark.parametrize("source", ["", "minst"])
def test_an_unknown_source_lists_the_choices(source):
    with pytest.raises(FileNotFoundError, match="digits, mnist, fashion-mnist"):
        load(source)


def test_one_idx_file_points_to_its_folder(tmp_path):
    with pytest.raises(ValueError, match="give their folder"):
        load(write_folder(tmp_path) / NAMES["x_train"])


def test_loading_the_digits_does_not_import_the_downloader():
    code = "import sys, tinygrad_mlp.datasets as d; d.load('digits'); print('pooch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
