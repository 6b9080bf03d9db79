"""Each mapping gives the CPU provider's results, and the rest is left to that provider."""

import re

import numpy as np
import onnx
import pytest

import onnxruntime_rekindle
from onnx_runtime import sessions
from onnx_runtime.cases import CASES, single
from onnx_runtime.sessions import assert_agrees, floats, model, node


@pytest.mark.parametrize("name", CASES)
def test_a_node_agrees_with_the_cpu(name):
    case = CASES[name]
    assert_agrees(case.model(), case.feeds)


@pytest.mark.parametrize("kind", ["INT4", "UINT4"])
def test_weights_of_four_bits_are_dequantized(kind):
    feeds = {"x": floats(3, 5)}
    nodes = [node("DequantizeLinear", "W S", "w", axis=0), node("Mul", "x w")]
    made = model(nodes, feeds, constants={"S": floats(3)}, opset=21)
    codes = np.arange(15) - (8 if kind == "INT4" else 0)
    made.graph.initializer.append(
        onnx.helper.make_tensor("W", getattr(onnx.TensorProto, kind), (3, 5), codes)
    )
    assert_agrees(made, feeds)


def spelled_attention(feeds, axis=-1, guarded=False):
    guard = [node("IsNaN", "shares", "is_nan"), node("Where", "is_nan Zero shares", "weights")]
    nodes = [
        node("MatMul", "q k", "products"),
        node("Div", "products Root", "scores"),
        node("Add", "mask scores", "masked"),
        node("Softmax", "masked", "shares" if guarded else "weights", axis=axis),
        *(guard if guarded else []),
        node("MatMul", "weights v"),
    ]
    return model(nodes, feeds, constants={"Root": single(4), "Zero": single(0)})


def heads(batch=2, keys=2):
    return {"q": floats(batch, 3, 5, 16), "k": floats(keys, 3, 16, 7), "v": floats(keys, 3, 7, 16)}


@pytest.mark.parametrize("guarded", [False, True])
def test_spelled_out_attention_is_one_kernel_and_takes_the_lowest_float_as_a_mask(guarded):
    mask = np.zeros((2, 1, 5, 7), np.float32)
    mask[0, :, :, 4:] = mask[1, :, 2] = np.finfo(np.float32).min
    feeds = {**heads(), "mask": mask}
    made = spelled_attention(feeds, guarded=guarded)
    assert_agrees(made, feeds)
    session, before = sessions.on_device(made), onnxruntime_rekindle.counters()["launches"]
    session.run(None, feeds)
    # Few queries split the keys, and two more launches put NaN where the model has it.
    assert onnxruntime_rekindle.counters()["launches"] - before <= 4


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("shape", [(2, 1, 5, 7), (2, 1, 1, 7), (5, 7), (5, 1), (7,), ()])
def test_a_query_that_sees_no_key_gives_nan_unless_the_model_guards_it(shape, guarded, tmp_path):
    mask = floats(int(np.prod(shape)))
    mask[: shape[-1] if shape else 1] = mask[-1] = -np.inf
    feeds = {**heads(), "mask": mask.reshape(shape)}
    made = spelled_attention(feeds, guarded=guarded)
    expected = sessions.on_cpu(made).run(None, feeds)
    np.testing.assert_array_equal(expected[0][0, 0, 0], 0 if guarded else np.nan)
    sessions.assert_same(sessions.on_device(made).run(None, feeds), expected)
    onnx.save(made, tmp_path / "model.onnx")
    onnxruntime_rekindle.convert(tmp_path / "model.onnx", tmp_path / "model.rkm")
    sessions.assert_same(sessions.infer(tmp_path / "model.rkm", feeds, 1), expected)


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("length", [5, 40])
@pytest.mark.parametrize("number", [np.nan, np.inf])
@pytest.mark.parametrize("names", ["q", "k", "v", "mask", "q v"])
def test_what_is_not_finite_passes_through_attention_as_on_the_cpu(names, number, length, guarded):
    feeds = {**heads(), "q": floats(2, 3, length, 16), "mask": floats(2, 1, length, 7)}
    feeds["mask"][..., 4, :] = -np.inf
    for name in names.split():
        feeds[name][1, 0, 2, 3] = number
    assert_agrees(spelled_attention(feeds, guarded=guarded), feeds)


@pytest.mark.parametrize(("batch", "keys", "masks", "axis"), [(2, 1, 2, -1), (1, 1, 2, -1), (2, 2, 2, 2)])
def test_what_only_looks_like_attention_keeps_its_meaning(batch, keys, masks, axis):
    feeds = {**heads(batch, keys), "mask": floats(masks, 1, 1, 7)}
    assert_agrees(spelled_attention(feeds, axis), feeds)


def test_one_line_says_what_stays_with_the_cpu_and_why(capfd):
    feeds = {"x": floats(4, 1, 3)}
    nodes = [
        node("Relu", "x", "a"),
        node("RNN", "a W R", "b", hidden_size=2, clip=0.5),
        node("Abs", "b", "c"),
        node("Cast", "c", "d", to=onnx.TensorProto.UINT32),
        node("Cast", "d", "e", to=onnx.TensorProto.FLOAT),
        node("Det", "Square", "f"),
        node("Sum", "e c", "y"),
    ]
    feeds["Square"] = floats(2, 2)
    made = model(nodes, feeds, "y f", {"W": floats(1, 2, 3), "R": floats(1, 2, 2)})
    session, line = sessions.reported(made, capfd, feeds)
    assert re.search("3 of 7 nodes .* 3 partitions" if sessions.RELEASE > (1, 23, 0) else "0 of 7", line)
    assert "on the CPU: 2 Cast (uint32), 1 Det (no mapping), 1 RNN (the attribute clip)" in line
    sessions.assert_same(session.run(None, feeds), sessions.on_cpu(made).run(None, feeds))
