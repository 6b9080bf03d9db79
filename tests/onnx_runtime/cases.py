"""What onnx's own tests leave out: other forms of its operators, and those of ONNX Runtime's optimizer."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from onnx_runtime import sessions
from onnx_runtime.sessions import floats, integers


@dataclass
class Case:
    """One node. Its inputs are in order; those whose names begin with a capital are constants."""

    op: str
    inputs: dict
    attributes: dict = field(default_factory=dict)
    outputs: str = "y"
    opset: int = 18

    @property
    def feeds(self):
        return {
            name: np.asarray(it) for name, it in self.inputs.items() if it is not None and name[0].islower()
        }

    def model(self):
        names = " ".join("-" if given is None else name for name, given in self.inputs.items())
        constants = {name: it for name, it in self.inputs.items() if it is not None and name[0].isupper()}
        node = sessions.node(self.op, names, self.outputs, **self.attributes)
        return sessions.model([node], self.feeds, self.outputs.replace("-", ""), constants, opset=self.opset)


def single(*values):
    return np.array(values[0] if len(values) == 1 else values, np.float32)


def int32(*values):
    return np.array(values, np.int32)


def levels(dtype, *sizes, seed=0):
    return integers(*sizes, start=np.iinfo(dtype).min, below=np.iinfo(dtype).max + 1, dtype=dtype, seed=seed)


def windows():
    image = floats(2, 4, 9, 8)
    for extra in (
        {"pads": [0, 1, 2, 0], "strides": [2, 1]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 3]},
        {"auto_pad": "SAME_LOWER", "strides": [1, 2]},
        {"pads": [2, 2, 2, 2], "dilations": [2, 1]},
    ):
        yield Case("Conv", {"x": image, "W": floats(6, 2, 3, 3), "B": floats(6)}, {"group": 2, **extra})
        yield Case(
            "ConvTranspose", {"x": image, "W": floats(4, 3, 3, 3), "B": floats(6)}, {"group": 2, **extra}
        )
        for rounds_up in (0, 1):
            pool = {"kernel_shape": [3, 3], "ceil_mode": rounds_up, **extra}
            yield Case("MaxPool", {"x": image}, pool, "y i")
            # Releases before 1.25 miscount uneven padding.
            counts = sessions.RELEASE >= (1, 25) and not (rounds_up and "dilations" in extra)
            for count in {0, int(counts)}:
                yield Case("AveragePool", {"x": image}, {**pool, "count_include_pad": count}, opset=19)
    yield Case(
        "ConvTranspose", {"x": floats(1, 4, 7), "W": floats(4, 2, 16)}, {"strides": [8], "pads": [4, 4]}
    )
    yield Case("MaxPool", {"x": levels(np.int8, 1, 2, 5, 5)}, {"kernel_shape": [2, 2], "pads": [0, 0, 1, 1]})
    yield Case("Conv", {"x": image.astype(np.float16), "W": floats(6, 4, 3, 3, dtype=np.float16)})
    for activation, parameters in (
        ("Relu", None),
        ("Clip", [0.0, 2.0]),
        ("HardSigmoid", [0.2, 0.5]),
        ("LeakyRelu", [0.1]),
    ):
        fused = {"activation": activation, "activation_params": parameters}
        yield Case("com.microsoft.FusedConv", {"x": image, "W": floats(6, 4, 3, 3), "B": floats(6)}, fused)


def resizing():
    coordinates = "asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"
    for mode, way in itertools.product(("nearest", "linear", "cubic"), coordinates):
        chosen = {"mode": mode, "coordinate_transformation_mode": way}
        rounding = {"nearest_mode": "floor" if way == "asymmetric" else "round_prefer_floor"}
        image = floats(1, 2, 7, 10)
        yield Case("Resize", {"x": image, "r": None, "S": single(1, 1, 3, 1.7)}, chosen | rounding)
        yield Case("Resize", {"x": image, "r": None, "s": None, "N": np.array([1, 2, 21, 6])}, chosen)
    yield Case("Resize", {"x": floats(1, 5, 6, 3), "r": None, "S": single(1, 2, 1.5, 1)}, {"mode": "linear"})
    yield Case("Resize", {"x": levels(np.uint8, 1, 2, 5, 6), "r": None, "S": single(1, 1, 0.6, 2)})
    yield Case(
        "Resize", {"x": floats(1, 2, 5, 6), "R": np.zeros(0, np.float32), "S": single(1, 1, 2, 2)}, opset=11
    )


def recurrent():
    for (op, gates), way, is_padded in itertools.product(
        (("LSTM", 4), ("GRU", 3), ("RNN", 1)), ("forward", "reverse", "bidirectional"), (False, True)
    ):
        sides = 2 if way == "bidirectional" else 1
        inputs = {
            "x": floats(5, 3, 4),
            "W": floats(sides, gates * 6, 4) / 2,
            "R": floats(sides, gates * 6, 6) / 3,
        }
        inputs |= {"B": floats(sides, gates * 12), "lengths": int32(5, 2, 3) if is_padded else None}
        inputs |= {"h": floats(sides, 3, 6)} | ({"c": floats(sides, 3, 6, seed=1)} if op == "LSTM" else {})
        attributes = {"hidden_size": 6, "direction": way}
        yield Case(op, inputs, attributes, "y yh yc" if op == "LSTM" else "y yh")
        if op == "GRU":
            yield Case(op, inputs, {**attributes, "linear_before_reset": 1}, "y yh")
        if op == "LSTM" and sides == 2:
            yield Case(op, {**inputs, "P": floats(2, 18)}, attributes, "y yh yc")


def movement():
    x = floats(3, 4, 5)
    most = np.iinfo(np.int64).max
    for start, end, step in (
        (-1, -most, -1),
        (most, -most - 1, -2),
        (3, 1, -1),
        (1, 3, -1),
        (2, 2, 1),
        (-9, most, 3),
    ):
        ranges = {name: np.array([it]) for name, it in zip("SEAT", (start, end, 2, step))}
        yield Case("Slice", {"x": x, **ranges})
    for mode in ("constant", "reflect", "edge"):
        yield Case("Pad", {"x": x, "P": np.array([1, -1, 2, 2, 1, -2])}, {"mode": mode})
    yield Case("Gather", {"x": x, "i": np.array([[0, -1], [-4, 2]])}, {"axis": 1})
    yield Case("Gather", {"x": x, "i": np.zeros(0, np.int64)}, {"axis": 1})
    yield Case("Concat", {"x": floats(3, 0, 5), "z": x}, {"axis": 1})
    yield Case("MatMul", {"x": floats(3, 0), "z": floats(0, 2)})
    yield Case("MatMul", {"x": floats(2, 1, 3, 4), "z": floats(5, 4, 2)})
    yield Case("Softmax", {"x": x}, {"axis": 1}, opset=11)
    yield Case("TopK", {"x": integers(4, 300, below=5), "K": np.array([100])}, outputs="y i")
    yield Case("Cast", {"x": single(-1.7, 0, 0.4, 250.5)}, {"to": 6})
    yield Case("Div", {"x": int32(-7, 7, -7, 7), "z": int32(2, -2, -2, 2)})
    yield Case("NonZero", {"x": np.zeros((2, 3), np.float32)})
    for equation, shapes in {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "...ij,jk,k": [(2, 3, 4), (4, 5), (5,)],
        "iji,j->ji": [(3, 2, 3), (2,)],
        "a...,b...->ab...": [(2, 1, 3), (4, 5, 3)],
    }.items():
        yield Case(
            "Einsum", {f"x{i}": floats(*sizes) for i, sizes in enumerate(shapes)}, {"equation": equation}
        )


def detection():
    corners = np.abs(floats(2, 700, 4)) * 9
    for limits in ((20, 0.3, 0.5), (1000, 0.6, -3), (5, 0.5, 9)):
        given = {"M": np.array([limits[0]]), "O": single([limits[1]]), "T": single([limits[2]])}
        yield Case("NonMaxSuppression", {"boxes": corners, "scores": floats(2, 3, 700), **given})
    for way, samples in itertools.product(("half_pixel", "output_half_pixel"), (0, 2)):
        inputs = {
            "x": floats(2, 3, 9, 8),
            "boxes": single([1, 2, 14, 9], [0, 0, 0.5, 20]),
            "i": np.array([1, 0]),
        }
        attributes = {"coordinate_transformation_mode": way, "sampling_ratio": samples, "spatial_scale": 0.5}
        yield Case("RoiAlign", inputs, {**attributes, "output_height": 2, "output_width": 3})


def quantized():
    scale = single(0.05)
    for a_type, b_type in ((np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)):
        # Seven bits, since some CPUs saturate pairs of larger products.
        a, b, a_zero, b_zero = (
            levels(a_type, 2, 5, 36),
            levels(b_type, 36, 8) // 2,
            a_type(3),
            levels(b_type, 8) // 8,
        )
        yield Case("MatMulInteger", {"a": a, "B": b, "az": a_zero, "Bz": b_zero})
        inputs = {
            "a": a,
            "B": b,
            "sa": scale,
            "Sb": np.abs(floats(8)),
            "az": a_zero,
            "Bz": b_zero,
            "C": floats(8),
        }
        yield Case("com.microsoft.MatMulIntegerToFloat", inputs)
        inputs = {
            "a": a[0],
            "Sa": scale,
            "Az": a_zero,
            "B": b,
            "Sb": scale,
            "Bz": b_zero[0],
            "C": int32(*range(8)),
        }
        yield Case("com.microsoft.QGemm", inputs)
    inputs = {
        "x": floats(2, 5, 36),
        "B": levels(np.int8, 36, 8) // 2,
        "S": scale,
        "Z": np.int8(1),
        "C": floats(8),
    }
    yield Case("com.microsoft.DynamicQuantizeMatMul", inputs)
    image, weight = levels(np.uint8, 2, 4, 7, 6), levels(np.uint8, 6, 2, 3, 3)
    window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
    yield Case("ConvInteger", {"x": image, "W": weight, "xz": np.uint8(200), "Wz": np.uint8(9)}, window)
    byte, result = {"x": image, "Sx": scale, "Zx": np.uint8(120)}, {"Sy": single(0.0713), "Zy": np.uint8(99)}
    inputs = {"W": weight, "Sw": np.abs(floats(6)) / 500, "Zw": np.full(6, 128, np.uint8)}
    yield Case("QLinearConv", {**byte, **inputs, **result, "B": int32(*range(6)) * 99}, window)
    other = {"z": image[::-1], "Sz": single(0.0317), "Zz": np.uint8(7)}
    for op, inputs, attributes in (
        ("QLinearAdd", {**byte, **other, **result}, {}),
        ("QLinearMul", {**byte, **other, **result}, {}),
        ("QLinearSigmoid", {**byte, **result}, {}),
        ("QLinearLeakyRelu", {**byte, **result}, {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", {**byte, **result}, {"channels_last": 1}),
        ("QLinearAveragePool", {**byte, **result}, {"kernel_shape": [2, 3]}),
        ("QLinearConcat", {**result, **byte, **other}, {"axis": 2}),
    ):
        yield Case(f"com.microsoft.{op}", inputs, attributes)
    for bits, block, depth, zero in (
        (4, 32, 96, None),
        (4, 32, 96, np.uint8),
        (4, 64, 100, np.float32),
        (4, 16, 40, np.uint8),
        (8, 32, 64, np.uint8),
    ):
        blocks = -(-depth // block)
        zeros = zero and (
            levels(zero, 10, -(-blocks * bits // 8)) if zero == np.uint8 else floats(10, blocks) + 8
        )
        inputs = {
            "x": floats(2, 3, depth),
            "B": levels(np.uint8, 10, blocks, block * bits // 8),
            "S": floats(10, blocks),
        }
        sizes = {"K": depth, "N": 10, "bits": bits, "block_size": block}
        yield Case("com.microsoft.MatMulNBits", {**inputs, "Z": zeros, "g": None, "C": floats(10)}, sizes)


def transformers():
    x, ms = floats(2, 5, 32), "com.microsoft."
    yield Case(ms + "BiasGelu", {"x": x, "B": floats(32)})
    yield Case(ms + "FastGelu", {"x": x, "B": floats(32)})
    yield Case(ms + "QuickGelu", {"x": x})
    yield Case(ms + "FusedMatMul", {"x": x, "z": x}, {"transB": 1, "alpha": 0.5})
    yield Case(ms + "FusedMatMul", {"x": x, "z": floats(5, 2, 3)}, {"transA": 1, "transBatchA": 1})
    yield Case(
        ms + "FusedGemm",
        {"x": x[0], "W": floats(32, 3)},
        {"activation": "LeakyRelu", "activation_alpha": 0.1},
    )
    norm = {"x": x, "skip": x[::-1], "G": floats(32)}
    yield Case(
        ms + "SkipLayerNormalization",
        {**norm, "B": floats(32, seed=1), "C": floats(32, seed=2)},
        {},
        "y - - s",
    )
    yield Case(ms + "SkipSimplifiedLayerNormalization", norm, {"epsilon": 1e-5})
    yield Case("SimplifiedLayerNormalization", {"x": x, "G": floats(32)})
    flags = int32([1, 1, 1, 1, 1], [1, 1, 1, 0, 0])
    inputs = {
        "words": integers(2, 5, below=9, dtype=np.int32),
        "parts": flags,
        "W": floats(9, 32),
        "P": floats(7, 32),
    }
    inputs |= {"S": floats(2, 32), "G": floats(32), "B": floats(32, seed=1), "mask": flags}
    yield Case(ms + "EmbedLayerNormalization", inputs, {}, "y n")

    projected = {"x": x, "W": floats(32, 96) / 5, "B": floats(96)}
    for mask in (
        None,
        int32(5, 2),
        int32(5, 4, 0, 1),
        flags,
        integers(2, 5, 5, below=2, dtype=np.int32) | flags[1],
    ):
        yield Case(ms + "Attention", {**projected, "mask": mask}, {"num_heads": 2})
    past = {"mask": None, "past": floats(2, 2, 2, 3, 16)}
    yield Case(ms + "Attention", projected | past, {"num_heads": 2, "unidirectional": 1}, "y present")
    inputs = {
        "x": levels(np.uint8, 2, 5, 32),
        "W": levels(np.int8, 32, 96) // 2,
        "B": floats(96),
        "Sx": single(0.01),
    }
    inputs |= {"Sw": single(0.004), "mask": int32(5, 3), "Zx": np.uint8(130), "Zw": np.int8(0)}
    yield Case(ms + "QAttention", inputs, {"num_heads": 2})
    heads = {"q": x, "k": floats(2, 5, 32, seed=1), "v": floats(2, 5, 32, seed=2), "B": floats(96)}
    yield Case(
        ms + "MultiHeadAttention", {**heads, "mask": flags, "bias": floats(1, 2, 5, 5)}, {"num_heads": 2}
    )
    past = {"mask": None, "bias": None, "pk": floats(2, 2, 3, 16), "pv": floats(2, 2, 3, 16, seed=1)}
    yield Case(ms + "MultiHeadAttention", heads | past, {"num_heads": 2, "unidirectional": 1}, "y nk nv")
    yield Case(ms + "MultiHeadAttention", {**heads, "k": past["pk"], "v": past["pv"]}, {"num_heads": 2})

    angles = {"Cos": np.cos(floats(20, 8)), "Sin": np.sin(floats(20, 8))}
    for interleaved, positions in ((0, np.array([3])), (1, integers(2, 5, below=20))):
        yield Case(ms + "RotaryEmbedding", {"x": x, "p": positions, **angles}, {"interleaved": interleaved})
    for length, before, rotates in ((5, 0, 0), (5, 0, 1), (1, 6, 1), (3, 4, 0)):
        inputs = {"q": floats(1, length, 64), "k": floats(1, length, 32), "v": floats(1, length, 32, seed=1)}
        if rotates:
            inputs = {"q": np.concatenate(list(inputs.values()), 2), "k": None, "v": None}
        inputs |= {"pk": floats(1, 2, before, 16), "pv": floats(1, 2, before, 16, seed=1)}
        inputs |= {
            "last": int32(length + before - 1),
            "total": np.int32(length + before),
            **(angles if rotates else {}),
        }
        attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": rotates}
        yield Case(ms + "GroupQueryAttention", inputs, attributes, "y nk nv")


def signals():
    inputs = {"x": floats(2, 50, 1), "Step": np.array(5), "Window": floats(20)}
    yield Case("STFT", inputs)
    yield Case("DFT", {"x": floats(2, 6, 3, 2), "N": np.array(8)}, {"inverse": 1})


CASES = {
    f"{family.__name__}-{number}-{case.op.rpartition('.')[2]}": case
    for family in (windows, resizing, recurrent, movement, detection, quantized, transformers, signals)
    for number, case in enumerate(family())
}
