"""Small models whose sizes vary, each with a function that makes its inputs."""

import numpy as np
from onnx import TensorProto

from onnx_runtime.sessions import floats, graph, integers, model, node, port


def images(batch, side):
    return {"x": floats(batch, 3, side, side + 2)}


def classifier():
    nodes = [
        node("Conv", "x W1", "a", strides=[2, 2], auto_pad="SAME_UPPER"),
        node("BatchNormalization", "a Scale Shift Mean Variance", "b"),
        node("Relu", "b", "c"),
        node("MaxPool", "c", "d", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("Resize", "d - Twice", "e", coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
        node("Conv", "e W2", "f", pads=[1, 1, 1, 1]),
        node("GlobalAveragePool", "f", "g"),
        node("Flatten", "g", "h"),
        node("Gemm", "h W3 B3", "y", transB=1),
    ]
    constants = {
        "W1": floats(16, 3, 3, 3),
        "W2": floats(64, 16, 3, 3),
        "W3": floats(500, 64),
        "B3": floats(500),
    }
    constants |= {"Scale": floats(16), "Shift": floats(16, seed=1), "Mean": floats(16, seed=2)}
    constants |= {"Variance": floats(16, seed=3) ** 2 + 1, "Twice": np.float32([1, 1, 2, 2])}
    return model(nodes, images(1, 8), "y", constants, {"x": ["batch", 3, "height", "width"]})


def tokens(batch, length):
    return {"ids": integers(batch, length, below=300), "mask": np.ones((batch, length), np.int64)}


def encoder():
    """Its reshapes and positions come from shape arithmetic, as exporters write it."""
    nodes = [
        node("Shape", "ids", "shape"),
        node("Gather", "shape One", "length"),
        node("Range", "Zero length One", "positions"),
        node("Gather", "Words ids", "words"),
        node("Gather", "Places positions", "places"),
        node("Add", "words places", "x"),
        node("Concat", "shape Heads", "split", axis=0),
        node("MatMul", "x Projection", "projected"),
        node("Reshape", "projected split", "heads"),
        node("Transpose", "heads", "q", perm=[0, 2, 1, 3]),
        node("Transpose", "heads", "k", perm=[0, 2, 3, 1]),
        node("Shape", "q", "width", start=-1),
        node("Cast", "width", "real", to=TensorProto.FLOAT),
        node("Sqrt", "real", "root"),
        node("MatMul", "q k", "products"),
        node("Div", "products root", "scores"),
        node("Unsqueeze", "mask Middle", "flags"),
        node("Cast", "flags", "bias", to=TensorProto.FLOAT),
        node("Add", "scores bias", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights q", "mixed"),
        node("Transpose", "mixed", "joined", perm=[0, 2, 1, 3]),
        node("Reshape", "joined Rows", "rows"),
        node("LayerNormalization", "rows Gain", "y"),
    ]
    constants = {
        "Words": floats(300, 32),
        "Places": floats(400, 32),
        "Projection": floats(32, 32) / 8,
        "Gain": floats(32),
    }
    constants |= {"Zero": 0, "One": 1, "Heads": [2, -1], "Middle": [1, 2], "Rows": [0, 0, -1]}
    return model(
        nodes, tokens(1, 4), "y shape", constants, dict.fromkeys(("ids", "mask"), ("batch", "length"))
    )


def rows(count, first=1.0):
    return {"x": floats(count, 4), "first": np.array(first, np.float32)}


def branching(on_data, other="Neg"):
    """Takes one branch for a positive `first`, or else for more than three rows."""
    branches = {
        "then_branch": graph([node("MatMul", "x Inner", "a")], [], "a", {"Inner": floats(4, 4)}),
        "else_branch": graph([node(other, "x", "n"), node("Add", "n Outer", "b")], [], "b"),
    }
    nodes = [node("Size", "x", "size"), node("Greater", "size Twelve", "c")]
    nodes = [node("Greater", "first Zero", "c")] if on_data else nodes
    constants = {"Outer": floats(4), **({"Zero": np.float32(0)} if on_data else {"Twelve": 12})}
    return model([*nodes, node("If", "c", **branches)], rows(2), "y", constants, {"x": ["rows", 4]})


def looping(on_data):
    """Adds up the rows, and may stop once `first` has been doubled past 10."""
    body = [
        node("Gather", "x turn", "row"),
        node("Add", "total row", "more"),
        node("Add", "level level", "doubled"),
        node("Less", "doubled Ten", "goes_on") if on_data else node("Identity", "going", "goes_on"),
        node("Tanh", "more", "seen"),
    ]
    inputs = [port("turn", 0), port("going", True), port("total", floats(4)), port("level", np.float32(0))]
    loop = graph(body, inputs, "goes_on more doubled seen", {"Ten": np.float32(10)} if on_data else {})
    nodes = [node("Shape", "x", "shape"), node("Gather", "shape Zero", "turns")]
    nodes += [node("Loop", "turns True Start first", "y last all", body=loop)]
    return model(
        nodes, rows(2), "y last all", {"Zero": 0, "True": True, "Start": floats(4)}, {"x": ["rows", 4]}
    )
