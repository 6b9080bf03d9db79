"""Random weights in each packed format, with the values that the format's own library gives them."""

import gguf
import numpy as np
import pytest
import torch

from rekindle._quantized.matrix import Matrix

# Where each format has its halves, which must be finite.
HALVES = {
    **dict.fromkeys(("Q4_0", "Q5_0", "Q8_0", "IQ4_NL", "IQ4_XS"), (0,)),
    **dict.fromkeys(("Q4_1", "Q5_1", "Q4_K", "Q5_K"), (0, 2)),
    **{"Q2_K": (80, 82), "Q3_K": (108,), "Q6_K": (208,)},
}
BYTES = {
    "INT8": torch.int8,
    "E4M3": torch.float8_e4m3fn,
    "E4M3UZ": torch.float8_e4m3fnuz,
    "E5M2": torch.float8_e5m2,
    "E5M2UZ": torch.float8_e5m2fnuz,
}
TILED = ["INT4_TILED2", "INT4_TILED4", "INT4_TILED8"]
WITH_ANY_ROWS = ["BF16", "NF4", "FP4", "INT4", *BYTES]
FORMATS = [*HALVES, *TILED, *WITH_ANY_ROWS]


def gguf_blocks(name, *shape, spread=None):
    """Random bytes. With `spread`, the weights' root mean square is about that."""
    kind = gguf.GGMLQuantizationType[name]
    size, length = gguf.GGML_QUANT_SIZES[kind]
    blocks = torch.randint(256, (int(np.prod(shape)) // size, length), dtype=torch.uint8).numpy()
    halves = {at: blocks[:, at : at + 2].view(np.float16) for at in HALVES[name]}
    for half in halves.values():
        half[:] = torch.randn(len(blocks), 1).numpy() / 100
    if spread:
        factor = spread / np.sqrt(np.square(gguf.dequantize(blocks, kind)).mean())
        for half in halves.values():
            half *= factor
    return blocks.reshape(*shape[:-1], -1)


def with_row_scales(data, values, name, group, tensors):
    rows, columns = values.shape
    scales = [torch.randn(-(-columns // group), rows).bfloat16().t() for _ in range(tensors)]
    wide = [each.float().repeat_interleave(group, 1)[:, :columns] for each in scales] + [0]
    return Matrix(data, scales, name, rows, columns, group), values * wide[0] + wide[1] if tensors else values


def pairs_of(codes):
    flat = torch.nn.functional.pad(codes.flatten(), (0, codes.numel() % 2))
    return (flat[::2] << 4 | flat[1::2]).to(torch.uint8)


def of_bitsandbytes(name, rows, columns):
    functional = pytest.importorskip("bitsandbytes.functional")
    nests = name == "NF4"
    data, state = functional.quantize_4bit(
        torch.randn(rows, columns),
        blocksize=64 if nests else 32,
        quant_type=name.lower(),
        compress_statistics=nests,
    )
    scales = [state.absmax, state.state2.code, state.state2.absmax, state.offset] if nests else [state.absmax]
    # Flat, because its CPU kernel takes each row to begin a block.
    state.shape = torch.Size([1, rows * columns])
    with torch.compiler.set_stance("force_eager"):
        values = functional.dequantize_4bit(data, state).reshape(rows, columns)
    return Matrix(data, scales, name, rows, columns, state.blocksize), values


def random_weights(name, rows, columns):
    """A Matrix on the host, and its float32 values."""
    if name in HALVES:
        blocks = gguf_blocks(name, rows, columns)
        values = gguf.dequantize(blocks, gguf.GGMLQuantizationType[name])
        return Matrix(torch.from_numpy(blocks), [], name, rows, columns), torch.from_numpy(values)
    if name == "BF16":
        data = torch.randn(rows, columns).bfloat16().view(torch.uint8)
        values = gguf.dequantize(data.numpy(), gguf.GGMLQuantizationType.BF16)
        return Matrix(data, [], name, rows, columns), torch.from_numpy(values)
    if name in ("NF4", "FP4"):
        return of_bitsandbytes(name, rows, columns)
    if name in BYTES:
        data = torch.randint(256, (rows, columns), dtype=torch.uint8)
        data[~data.view(BYTES[name]).float().isfinite()] = 1
        group, tensors = {"INT8": (32, 2), "E4M3": (columns, 1)}.get(name, (32, 0))
        return with_row_scales(data, data.view(BYTES[name]).float(), name, group, tensors)
    codes = torch.randint(16, (rows, columns))
    data = pairs_of(codes)
    if name in TILED:
        pairs = data.view(rows, -1) if torch.__version__ >= "2.5" else codes.int()
        data = torch._convert_weight_to_int4pack(pairs.gpu(), int(name[-1])).cpu()
    return with_row_scales(data, codes - 8.0, name, 64, 2)


def moved(matrix):
    return matrix._replace(data=matrix.data.gpu(), scales=[each.gpu() for each in matrix.scales])


def assert_product(actual, x, weights, bias=None):
    """Against x @ weights in double precision: a rounding of the result, and a float32's of each sum."""
    exact = x.double() @ weights.double() + (0 if bias is None else bias.double())
    room = torch.finfo(actual.dtype).eps * exact.abs() + 1e-6 * (x.double().abs() @ weights.double().abs())
    assert actual.dtype == x.dtype and actual.shape == exact.shape
    assert ((actual.cpu().double() - exact).abs() <= room).all()
