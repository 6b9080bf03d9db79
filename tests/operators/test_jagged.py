"""Jagged tensors, against the same work on each sequence alone."""

import pytest
import torch
import torch.nn.functional as F

from support import assert_same, forced_candidate, gradients, sample
from support.releases import attention_backends, needs_later_torch

pytestmark = [needs_later_torch, pytest.mark.every_release]
LENGTHS = [5, 0, 150, 1, 64, 17]


def offsets_of(lengths):
    return torch.tensor([0, *lengths]).cumsum(0).gpu()


def jagged(values, offsets):
    return torch.nested.nested_tensor_from_jagged(values, offsets)


def each_alone(query, key, value, lengths, key_lengths, **options):
    sequences = zip(query.split(lengths), key.split(key_lengths), value.split(key_lengths), strict=True)
    results = []
    for parts in sequences:
        q, k, v = (part.float().transpose(0, 1) for part in parts)
        k, v = (part.repeat_interleave(len(q) // len(part), 0) for part in (k, v))
        results.append(F.scaled_dot_product_attention(q, k, v, **options).transpose(0, 1))
    return torch.cat(results).to(query.dtype)


def attend(query, key, value, offsets, key_offsets, **options):
    parts = jagged(query, offsets), jagged(key, key_offsets), jagged(value, key_offsets)
    return (
        F.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts), **options)
        .transpose(1, 2)
        .values()
    )


def check_attention(
    lengths, key_lengths=None, heads=(2, 2), width=8, dtype=torch.float32, run=attend, **options
):
    key_lengths = key_lengths or lengths
    shapes = [(sum(lengths), heads[0], width), *[(sum(key_lengths), heads[1], width)] * 2]
    inputs = [sample(*shape, dtype=dtype).requires_grad_() for shape in shapes]
    moved = [tensor.detach().gpu().requires_grad_() for tensor in inputs]
    actual = run(*moved, offsets_of(lengths), offsets_of(key_lengths), enable_gqa=True, **options)
    expected = each_alone(*inputs, lengths, key_lengths, **options)
    assert_same([actual, *gradients(actual, moved)], [expected, *gradients(expected, inputs)])


@pytest.mark.one_in(1)
@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients(causal):
    check_attention(LENGTHS, is_causal=causal)
    check_attention([3, 70, 0, 4], [9, 2, 5, 0], heads=(4, 2), is_causal=causal, scale=0.7)


@pytest.mark.one_in(4)
@pytest.mark.parametrize(
    ("tile", "dtype"), [(0, torch.float32), (3, torch.float32), (3, torch.float16), (4, torch.float16)]
)
def test_attention_with_the_tiles_of_gpus(tile, dtype):
    with forced_candidate(tile):
        check_attention([70, 3, 0, 33], heads=(2, 1), dtype=dtype, is_causal=True)


def test_what_is_not_fused_is_padded():
    with attention_backends("MATH"):
        check_attention([3, 7, 0, 4], [9, 2, 5, 1], heads=(4, 2), is_causal=True)
    check_attention([3, 5], width=260)


def test_attention_compiles():
    torch.compiler.reset()
    values, offsets = sample(12, 2, 8).gpu().requires_grad_(), offsets_of([5, 7])

    def function(tensor):
        heads = (tensor * 2).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).values()

    actual, expected = (
        run(jagged(values, offsets)) for run in (torch.compile(function, fullgraph=True), function)
    )
    assert_same(
        [actual, *gradients(actual, values)], [it.cpu() for it in (expected, *gradients(expected, values))]
    )


def test_one_head_with_holes():
    batch = sample(3, 9, 8)
    starts, lengths = torch.tensor([1, 0, 4]), torch.tensor([6, 9, 2])
    tensor = torch.nested.narrow(batch.gpu(), 1, starts.gpu(), lengths.gpu(), layout=torch.jagged)
    parts = [
        rows[start : start + length][None] for rows, start, length in zip(batch, starts, lengths, strict=True)
    ]
    expected = [F.scaled_dot_product_attention(part, part, part)[0] for part in parts]
    assert_same(F.scaled_dot_product_attention(tensor, tensor, tensor).unbind(), expected)


def test_dropout_drops_the_same_weights_backward():
    offsets, query = offsets_of([20, 12]), sample(32, 1, 32).gpu()
    value = torch.eye(32, device="gpu").view(32, 1, 32).requires_grad_()
    weights = attend(query / 4, query / 4, value, offsets, offsets, dropout_p=0.5)
    seed = sample(32, 1, 32).gpu()
    assert 0.35 < weights.count_nonzero() / (20**2 + 12**2) < 0.65
    assert_same(
        torch.autograd.grad(weights, value, seed)[0][:, 0], (weights[:, 0].T @ seed[:, 0]).detach().cpu()
    )


def test_memory_follows_the_tokens():
    lengths = [600, *[1] * 2000]
    values, offsets = sample(sum(lengths), 1, 8).gpu().requires_grad_(), offsets_of(lengths)
    torch.gpu.reset_peak_memory_stats()
    before = torch.gpu.memory_allocated()
    attend(values, values, values, offsets, offsets).sum().backward()
    jagged(values, offsets).mean(1).sum().backward()
    jagged(values.detach(), offsets).max(1)
    assert torch.gpu.max_memory_allocated() - before < len(lengths) * max(lengths) * 8 * 4 / 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.bool, torch.int64], ids=str)
def test_padding_and_back(dtype):
    values, offsets = sample(sum(LENGTHS), 3, dtype=dtype), offsets_of(LENGTHS)
    padded = jagged(values.gpu(), offsets).to_padded_tensor(1, (len(LENGTHS), 160, 3))
    expected = torch.nn.utils.rnn.pad_sequence([*values.split(LENGTHS), values[:160]], True, 1)[:-1]
    assert_same(padded, expected)
    assert_same(torch.ops.aten._padded_dense_to_jagged_forward(padded, [offsets]), values)


REDUCTIONS = ["sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "any", "all"]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_along_the_jagged_dimension(name):
    lengths = [4, 1, 9]
    values = (
        sample(14, 2, 3).relu().requires_grad_()
        if name in ("any", "all")
        else sample(14, 2, 3).requires_grad_()
    )
    moved = values.detach().gpu().requires_grad_()
    for keepdim in (False, True):
        actual = getattr(jagged(moved, offsets_of(lengths)).transpose(1, 2), name)(2, keepdim=keepdim)
        parts = [getattr(part.transpose(0, 1), name)(1, keepdim=keepdim) for part in values.split(lengths)]
        expected = (
            [torch.stack(it) for it in zip(*parts, strict=True)]
            if name in ("max", "min")
            else torch.stack(parts)
        )
        assert_same(list(actual) if name in ("max", "min") else actual, expected)
    if name in ("sum", "mean", "prod", "amax"):
        actual = getattr(jagged(moved, offsets_of(lengths)), name)(1, keepdim=True)
        expected = torch.stack([getattr(part, name)(0, keepdim=True) for part in values.split(lengths)])
        assert_same(gradients(actual, moved), gradients(expected, values))


def test_a_block_trains_on_a_list_of_sequences():
    parts = [sample(length, 6) for length in (3, 8, 1)]
    block = torch.nn.Sequential(torch.nn.Linear(6, 4), torch.nn.LayerNorm(4), torch.nn.GELU())
    expected = torch.cat([block(part).softmax(1) for part in parts])
    wanted = gradients(expected, list(block.parameters()))
    tensor = torch.nested.nested_tensor(parts, layout=torch.jagged, device="gpu")
    actual = block.gpu()(tensor).softmax(-1).values()
    assert_same([actual, *gradients(actual, list(block.parameters()))], [expected, *wanted])
    assert_same(tensor.softmax(1).values(), torch.cat([part.softmax(0) for part in parts]))


def test_the_strided_layout_is_refused_with_the_mend():
    with pytest.raises(NotImplementedError, match=r"no aten::relu .* layout=torch\.jagged"):
        torch.nested.nested_tensor([torch.ones(2).gpu(), torch.ones(1).gpu()]).relu()


@pytest.mark.parametrize("offsets", [[0, 5, 3, 8], [0, 3, 9], [-1, 3, 8]], ids=str)
def test_bad_offsets_raise_and_the_device_lives(offsets):
    values, offsets = torch.ones(8, 1, 4, device="gpu"), torch.tensor(offsets).gpu()
    tensor = jagged(values, offsets)
    for use in (
        lambda: attend(values, values, values, offsets, offsets),
        lambda: tensor.sum(1),
        lambda: tensor.to_padded_tensor(0),
    ):
        with pytest.raises(RuntimeError, match="jagged tensor"):
            use().cpu()
    assert values.sum().item() == 32
