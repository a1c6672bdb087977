import gzip

import pytest

from tests.datasets.tiny import ARRAYS, NAMES, assert_is_tiny, idx_bytes, idx_header, write_folder
from tinygrad_mlp.datasets import load

IMAGES = idx_bytes(ARRAYS["x_train"])
PACKED = gzip.compress(IMAGES)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{}.gz".format,
        "MNIST/raw/{}".format,
        lambda name: name.upper() + ".GZ",
        lambda name: name.replace("-idx", ".idx"),
        lambda name: f"{name}/{name.replace('-idx', '.idx')}",
    ],
)
def test_every_form_gives_the_same_arrays(tmp_path, spell, pack):
    assert_is_tiny(load(write_folder(tmp_path, spell, pack)))


@pytest.mark.parametrize(
    ("code", "dtype", "divisor"),
    [(0x0B, ">i2", 1), (0x0C, ">i4", 1), (0x0D, ">f4", 255), (0x0E, ">f8", 255)],
)
def test_wide_types_are_big_endian(tmp_path, code, dtype, divisor):
    for role, array in ARRAYS.items():
        values = array / divisor if role.startswith("x") else array
        (tmp_path / NAMES[role]).write_bytes(idx_bytes(values.astype(dtype), code))
    assert_is_tiny(load(tmp_path))


def test_packed_and_unpacked_copies_must_agree(tmp_path):
    write_folder(tmp_path, "{}.gz".format)
    assert_is_tiny(load(write_folder(tmp_path, pack=bytes)))
    (tmp_path / NAMES["x_test"]).write_bytes(idx_bytes(255 - ARRAYS["x_test"]))
    with pytest.raises(ValueError, match=r"t10k-images.*more than one data set"):
        load(tmp_path)


def test_two_data_sets_under_one_root_are_ambiguous(tmp_path):
    write_folder(tmp_path / "mnist")
    write_folder(tmp_path / "FashionMNIST" / "raw")
    with pytest.raises(ValueError, match=r"ambiguous.*FashionMNIST"):
        load(tmp_path)
    assert_is_tiny(load(tmp_path / "FashionMNIST"))


def test_missing_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no data set"):
        load(tmp_path)
    (write_folder(tmp_path) / NAMES["y_test"]).unlink()
    with pytest.raises(FileNotFoundError, match="lacks t10k-labels-idx1-ubyte"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (IMAGES[:9], "cut short"),
        (IMAGES[:-1], "cut short"),
        (PACKED[:-20], "cut short"),
        (PACKED[:-8] + bytes(4) + PACKED[-4:], "CRC"),
        (IMAGES + b"\0", "holds more"),
        (b"<html>403 Forbidden</html>", "not an IDX file"),
        (idx_header(1_000_000, 28, 28) + bytes(99), "only 99 follow"),
        (gzip.compress(idx_header(*[2**32 - 1] * 3)), "header claims"),
        (idx_header(0, 4, 5), "is empty"),
        (idx_bytes(ARRAYS["x_train"][:5]), "5 samples, but .*train-labels.* 6 labels"),
        (idx_bytes(ARRAYS["y_train"]), "one row or image per sample"),
        (idx_bytes(ARRAYS["x_train"].reshape(6, 5, 4)), r"\(5, 4\), but .*t10k-images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (write_folder(tmp_path) / NAMES["x_train"]).write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images-idx3-ubyte.*{message}"):
        load(tmp_path)
