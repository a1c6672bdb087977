import json

import numpy as np
import pytest
from matplotlib.image import imread

import tinygrad_mlp as tm
from tests.cli.running import call


@pytest.mark.parametrize(
    "flags",
    [
        "--preset layered --data digits --dtype float64 --input-shift 0.3",
        "--loss binary-cross-entropy --backend manual",
        "--norm batch --dropout 0.2 --label-smoothing 0.1 --validation-size 100",
    ],
)
def test_the_scores_are_those_of_the_last_epoch(flags, capsys, tmp_path):
    small = ["--hidden", 8, "--epochs", 1, "--json", "--out", tmp_path]
    last = json.loads(call(capsys, "train", *flags.split(), *small)[1])
    scores = json.loads(call(capsys, "evaluate", tmp_path, "--json")[1])
    assert scores["test_accuracy"] == last["test_accuracy"]
    assert scores["test_loss"] == pytest.approx(last["test_loss"], 1e-6 if "manual" in flags else 0)


@pytest.fixture
def picker(tmp_path, monkeypatch):
    """A model that answers with the place of its largest input."""
    monkeypatch.chdir(tmp_path)
    model = tm.nn.Linear(3, 3, bias=False)
    model.load_state_dict({"W": np.eye(3)})
    tm.save(model, "picker.safetensors")
    return "picker.safetensors"


def save_data(x, y):
    np.savez("data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    return "data.npz"


def test_the_matrix_has_a_row_per_true_class_and_is_drawn(picker, capsys):
    data = save_data(np.eye(3)[[0, 1, 1, 2]], [0, 0, 1, 2])
    scores = json.loads(call(capsys, "evaluate", picker, "--data", data, "--json")[1])
    assert scores["confusion"] == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert scores["test_loss"] == pytest.approx(np.log(np.e + 2) - 3 / 4)
    status, out, _ = call(capsys, "evaluate", picker, "--data", data, "--out", "pictures")
    assert status == 0
    assert "75.00%" in out
    assert out.splitlines()[-3].split() == ["0", "1", "1", "."]
    assert imread("pictures/confusion.png").std() > 0
    assert imread("pictures/mistakes.png").std() > 0


def test_data_that_does_not_fit_gets_one_line(picker, capsys):
    for flags, cause in [
        ([], "name it with --data"),
        (["--data", "digits"], "3 values per sample, but the data has 64"),
        (["--data", save_data(np.eye(3), [0, 1, 1])], "3 classes apart, but the data has 2"),
    ]:
        status, out, err = call(capsys, "evaluate", picker, *flags)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert cause in err
