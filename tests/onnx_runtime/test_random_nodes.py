"""Seeded random attributes and sizes, against the CPU provider. RANDOM_NODES=2000 runs more."""

import os
import random

import numpy as np
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from onnx_runtime import sessions
from onnx_runtime.cases import Case
from onnx_runtime.sessions import floats, integers

COUNT = int(os.environ.get("RANDOM_NODES", 25))


def some(draw, count, least, most):
    return [draw.randint(least, most) for _ in range(count)]


def window(draw, rank):
    taps = some(draw, rank, 1, 4)
    chosen = {"kernel_shape": taps, "strides": some(draw, rank, 1, 3)}
    if draw.random() < 0.3:
        return {**chosen, "auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return {
        **chosen,
        "pads": [draw.randrange(size) for size in taps * 2],
        "dilations": some(draw, rank, 1, 2),
    }


def image(draw, rank, channels=2):
    return floats(draw.randint(1, 2), channels, *some(draw, rank, 7, 11))


def convolution(draw):
    rank, op = draw.randint(1, 3), draw.choice(["Conv", "ConvTranspose"])
    chosen = {**window(draw, rank), "group": 2}
    if op == "ConvTranspose" and "pads" in chosen:
        chosen["output_padding"] = [draw.randrange(stride) for stride in chosen["strides"]]
    return Case(
        op, {"x": image(draw, rank, 4), "W": floats(4, 2, *chosen["kernel_shape"]), "B": floats(4)}, chosen
    )


def pool(draw):
    rank, op = draw.randint(1, 3), draw.choice(["MaxPool", "AveragePool", "LpPool"])
    chosen = window(draw, rank)
    if "pads" in chosen:
        chosen["ceil_mode"] = draw.randint(0, 1)
    return Case(op, {"x": image(draw, rank)}, chosen, "y i" if op == "MaxPool" else "y", opset=19)


def resize(draw):
    ways = ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "half_pixel_symmetric"]
    chosen = {
        "mode": draw.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": draw.choice(ways),
    }
    chosen["nearest_mode"] = draw.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
    x = image(draw, 2)
    if draw.random() < 0.5:
        sizes = {"s": None, "n": np.array([*x.shape[:2], *some(draw, 2, 1, 25)])}
    else:
        sizes = {"s": np.float32([1, 1, *draw.choices([0.3, 0.5, 1, 1.05, 1.5, 2, 3], k=2)])}
    return Case("Resize", {"x": x, "r": None, **sizes}, chosen, opset=19)


def slicing(draw):
    ends = [*range(-8, 9), 2**63 - 1, -(2**63), 2**31 - 1]
    ranges = (
        draw.choices(ends, k=2),
        draw.choices(ends, k=2),
        [0, -1],
        draw.choices([-3, -1, 1, 1, 2, 9], k=2),
    )
    return Case("Slice", {"x": floats(*some(draw, 3, 0, 6)), **dict(zip("seat", map(np.array, ranges)))})


def reduction(draw):
    op = "Reduce" + draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "SumSquare"])
    sizes = some(draw, 3, 0 if op != "ReduceMean" else 1, 4)
    x = floats(*sizes) if draw.random() < 0.6 else integers(*sizes, start=-1, below=3, dtype=np.int32)
    axes = np.array(draw.sample(range(3), draw.randint(0, 3)), np.int64)
    return Case(op, {"x": x, "axes": axes}, {"keepdims": draw.randint(0, 1)})


def arithmetic(draw):
    """Also on constants, which the host computes."""
    op = draw.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Less", "Equal"])
    dtype = draw.choice([np.int8, np.uint8, np.int32, np.int64] + ([] if op == "Mod" else [np.float32]))
    shapes = (draw.choice([(), (1,), (3,), (2, 1), (1, 1, 1), (0, 1, 3)]) for _ in range(2))
    a, b = (integers(*shape, start=-50, below=50, seed=draw.randrange(99)) * 2 + 1 for shape in shapes)
    return Case(op, {"a": a.astype(dtype), draw.choice("bB"): b.astype(dtype)})


@pytest.mark.one_in(1)
@pytest.mark.parametrize("make", [convolution, pool, resize, slicing, reduction, arithmetic])
def test_a_random_node_agrees_with_the_cpu(make):
    compared = 0
    for seed in range(COUNT):
        case = make(random.Random(seed))
        try:
            expected = sessions.on_cpu(case.model()).run(None, case.feeds)
        except (errors.Fail, errors.NotImplemented, errors.InvalidArgument, errors.RuntimeException):
            continue
        print(seed, case.op, case.attributes)
        sessions.assert_same(sessions.on_device(case.model()).run(None, case.feeds), expected)
        compared += 1
    assert compared > COUNT // 2
