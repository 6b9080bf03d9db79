"""Model files from ONNX models, run by rekindle-infer."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from onnx_runtime import networks, sessions
from onnx_runtime.cases import CASES
from onnx_runtime.sessions import assert_same, floats, infer, model, node
from onnxruntime_rekindle import ConversionError, convert

# These have sizes that are empty, or that depend on data.
UNFIT = ("NonMaxSuppression", "NonZero", "GroupQueryAttention")
FIT = [
    name for name, case in CASES.items() if not case.op.endswith(UNFIT) and not name.startswith("movement")
]


def converted(made, folder, **sizes):
    onnx.save(made, folder / "model.onnx")
    convert(folder / "model.onnx", folder / "model.rkm", sizes)
    return folder / "model.rkm"


def assert_file_agrees(path, made, *calls):
    oracle = sessions.on_cpu(made)
    for feeds in calls:
        assert_same(infer(path, feeds, len(oracle.get_outputs())), oracle.run(None, feeds))


@pytest.mark.one_in(6)
@pytest.mark.parametrize("name", FIT)
def test_a_node_agrees_with_the_cpu(name, tmp_path):
    case = CASES[name]
    assert_file_agrees(converted(case.model(), tmp_path), case.model(), case.feeds)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("network", "inputs"), [(networks.encoder, networks.tokens), (networks.classifier, networks.images)]
)
def test_sizes_that_vary_still_do(network, inputs, tmp_path):
    assert_file_agrees(converted(network(), tmp_path), network(), inputs(1, 7), inputs(5, 40), inputs(2, 21))


def test_a_file_refuses_the_sizes_that_take_another_branch(tmp_path):
    made = networks.branching(on_data=False)
    with pytest.warns(UserWarning, match="takes rows = 2, but not 4"):
        path = converted(made, tmp_path, rows=2)
    assert_file_agrees(path, made, networks.rows(1), networks.rows(3))
    with pytest.raises(RuntimeError, match="rows = 4"):
        infer(path, networks.rows(4), 1)


def test_a_loop_is_unrolled_for_its_length(tmp_path):
    made = networks.looping(on_data=False)
    with pytest.warns(UserWarning, match="takes rows = 5"):
        path = converted(made, tmp_path, rows=5)
    assert_file_agrees(path, made, networks.rows(5))
    for other in (4, 6):
        with pytest.raises(RuntimeError, match=f"rows = {other}"):
            infer(path, networks.rows(other), 3)


def test_all_that_a_file_cannot_hold_is_listed_and_an_older_file_stays(tmp_path, monkeypatch):
    nodes = [
        node("NonZero", "x", "a", name="first"),
        node("NonZero", "a", "b", name="second"),
        node("Det", "x", "c", name="third"),
        node("RandomNormalLike", "c", "d", name="fourth"),
        node("Reshape", "x shape", "e", name="fifth"),
    ]
    onnx.save(model(nodes, {"x": floats(2, 2), "shape": np.array([4])}, "b d e"), tmp_path / "model.onnx")
    (older := tmp_path / "model.rkm").write_text("older")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))  # it needs no GPU
    command = [sys.executable, "-m", "onnxruntime_rekindle", "convert", tmp_path / "model.onnx", older]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, older.read_text()) == (1, "older")
    assert result.stderr.splitlines() == [
        "error: a model file cannot hold:",
        "  Det (no mapping): 'third'",
        "  NonZero (its sizes depend on data): 'first' 'second'",
        "  RandomNormalLike (no mapping): 'fourth'",
        "  Reshape (its sizes or its course depend on data): 'fifth'",
    ]


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(
        ConversionError, match=r"no size of the inputs is named 'rows'\. There are: 'batch' 'length'"
    ):
        converted(networks.encoder(), tmp_path, rows=3)
    with pytest.raises(ConversionError, match="is the model itself"):
        convert(tmp_path / "model.onnx", tmp_path / "model.onnx")
    (tmp_path / "page.onnx").write_text("<html>Not found</html>")
    for name in ("page.onnx", "absent.onnx"):
        with pytest.raises(ConversionError, match=f"cannot read .*{name}"):
            convert(tmp_path / name, tmp_path / "model.rkm")
    assert not (tmp_path / "model.rkm").exists()
