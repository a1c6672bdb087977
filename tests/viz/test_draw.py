import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import tinygrad_mlp as tm
from tinygrad_mlp.viz import render

SVG = "{http://www.w3.org/2000/svg}"
NAMES = ["dir\\new", "\\N", "w\\", "&lt;", "<a> <b>", "a|{b", "a:b", '"q"', "</script>", "50%_x"]
NAMES += ["权重", "]", "]]>", "it's", "\\G\\l"]


@pytest.fixture(params=["dot", "pygraphviz"])
def renderer(request, program, monkeypatch):
    if request.param == "dot":
        program("dot")
    else:
        pytest.importorskip("pygraphviz")
        monkeypatch.setenv("PATH", "")


@pytest.fixture
def shown(tmp_path):
    """Render a tensor's graph, and read back each box's role and texts, and the arrows' labels."""

    def read(tensor):
        groups = list(ET.parse(tm.draw(tensor).save(tmp_path / "g.svg")).iter(f"{SVG}g"))[1:]
        return [
            (
                group.get("class").split()[-1],
                [t.text.replace("\xa0", " ").strip() for t in group.iter(f"{SVG}text")],
            )
            for group in groups
        ]

    return read


def parameter(value=(1.0, 2.0), name="w"):
    return tm.Tensor(value, requires_grad=True, name=name)


def test_roles_values_and_gradients(renderer, shown):
    w = parameter()
    loss = (w * tm.Tensor([3.0, 5.0], name="x")).sum().named("L")
    assert ("parameter", ["w", "(2,)", "value", "1", "2"]) in shown(loss)
    loss.backward()
    boxes = shown(loss)
    assert ("parameter", ["w", "(2,)", "value", "1", "2", "grad", "3", "5"]) in boxes
    assert ("input", ["x", "(2,)", "value", "3", "5"]) in boxes
    assert ("operation", ["w × x", "(2,)", "value", "3", "10", "grad", "1", "1"]) in boxes
    assert ("result", ["L = sum(·)", "value", "13", "grad", "1"]) in boxes


def test_a_leaf_shows_the_value_that_the_forward_pass_saw(shown):
    w = parameter(3.0)
    loss = w * w
    loss.backward()
    w.data -= w.grad
    assert ("parameter", ["w", "value", "3", "grad", "6"]) in shown(loss)


def test_large_values_show_their_shape_and_the_norm_of_their_gradient(shown):
    w = parameter(np.ones((20, 20)))
    loss = (w * np.full((20, 20), 2.0)).sum()
    loss.backward()
    boxes = shown(loss)
    assert ("parameter", ["w", "(20, 20)", "‖grad‖", "40"]) in boxes
    assert ("input", ["constant", "(20, 20)"]) in boxes
    assert ("operation", ["w × ·", "(20, 20)", "‖grad‖", "20"]) in boxes


@pytest.mark.parametrize(
    ("expression", "title"),
    [
        (lambda w: 1 - tm.exp(w), "1 − ·"),
        (lambda w: tm.exp(w) - np.float32(1), "· − 1"),
        (lambda w: w.sum(axis=1, keepdims=True), "sum(w, axis=1, keepdims=True)"),
        (lambda w: w[1:, ::-1], "w[1:, ::-1]"),
        (lambda w: w[..., [0, 0]], "w[..., ·]"),
        (lambda w: tm.nn.cross_entropy(w, [0, 1]), "· × ·"),
    ],
)
def test_formulas(shown, expression, title):
    assert title in [texts[0] for _, texts in shown(expression(parameter(np.eye(2)))) if texts]


def test_arrows_are_numbered_where_order_matters():
    w = parameter()
    first, second = tm.exp(w), tm.tanh(w)
    source = tm.draw(second / first).source
    assert "#1 / #2" in source
    assert 'n2 -> n3 [label=" #1"]' in source
    assert 'n1 -> n3 [label=" #2"]' in source


def test_names_stay_text(renderer, shown):
    spelled = {name: name for name in NAMES}
    spelled["a\0\n\x1b\ud800\uffff"] = r"a\x00\n\x1b\ud800\uffff"
    spelled["n" * 20_000] = "n" * 31 + "…" + "n" * 8
    boxes = shown(sum(parameter(name=name) for name in spelled))
    assert {texts[0] for role, texts in boxes if role == "parameter"} == set(spelled.values())


def test_names_stay_text_in_a_graph_that_is_cut_into_pieces(renderer, shown):
    leaves = [parameter(1.0, name) for name in NAMES]
    boxes = shown(np.stack(leaves * 20))
    assert {texts[0] for role, texts in boxes if role == "parameter"} == set(NAMES)
    tags = [texts[0] for role, texts in boxes if role == "reference"]
    assert [tags.count(name) for name in NAMES] == [19] * len(NAMES)


def test_a_tensor_without_a_graph(shown):
    assert shown(tm.Tensor(2.5)) == [("input", ["constant", "value", "2.5"])]


def test_formats(renderer, tmp_path):
    drawing = tm.draw(parameter().sum())
    assert drawing.save(tmp_path / "g.PNG").read_bytes().startswith(b"\x89PNG")
    assert drawing.save(str(tmp_path / "g.pdf")).read_bytes().startswith(b"%PDF")
    assert drawing.save(tmp_path / "g.dot").read_text("utf-8") == drawing.source
    assert "<svg" in drawing._repr_mimebundle_()["image/svg+xml"]


def test_five_thousand_operations_with_a_shared_weight(shown):
    h = w = parameter(0.5)
    for _ in range(2500):
        h = tm.tanh(h * w)
    roles = [role for role, _ in shown(h)]
    assert roles.count("operation") + roles.count("result") == 5000
    assert roles.count("edge") == 7500


def test_a_huge_graph_is_refused_before_graphviz_starts(tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    with pytest.raises(RuntimeError, match="at most 20,000"):
        tm.draw(np.stack([parameter()] * 20_001)).save(tmp_path / "g.svg")


def test_without_graphviz_the_source_remains(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(render.sys.modules, "pygraphviz", None)
    drawing = tm.draw(parameter().sum())
    with pytest.raises(RuntimeError, match="pip install"):
        drawing.save(tmp_path / "g.png")
    assert not list(tmp_path.iterdir())
    assert "sum(w)" in drawing.source
    assert "pip install" in drawing._repr_mimebundle_()["text/plain"]


def test_a_layout_that_takes_too_long_keeps_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "TIME_LIMIT", 0)
    path = tmp_path / "g.svg"
    path.write_text("old")
    with pytest.raises(RuntimeError, match="did not finish"):
        tm.draw(parameter()).save(path)
    assert path.read_text() == "old"


def test_refusals_leave_no_file(tmp_path):
    with pytest.raises(TypeError, match="not ndarray"):
        tm.draw(np.ones(2))
    drawing = tm.draw(parameter())
    with pytest.raises(ValueError, match=r"\.dot, \.svg, \.png or \.pdf"):
        drawing.save(tmp_path / "g.jpg")
    with pytest.raises(FileNotFoundError, match="no folder"):
        drawing.save(tmp_path / "missing" / "g.dot")
    (tmp_path / "g.dot").mkdir()
    with pytest.raises(OSError, match=r"g\.dot"):
        drawing.save(tmp_path / "g.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["g.dot"]
