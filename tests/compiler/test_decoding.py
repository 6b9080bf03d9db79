"""What a language model does for each token besides its products."""

import pytest
import torch

from compiler.checks import check_compiled, launches
from support import assert_same, launches_of, sample
from support.releases import needs_later_torch

PLACES = torch.tensor([5, 2])


def rotated(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1).unsqueeze(0) * 2 + x


@pytest.mark.parametrize(
    "x", [sample(3, 5, 8), sample(5, 3, 8).transpose(0, 1), sample(2, 8, 3, 4).permute(0, 2, 3, 1)]
)
def test_a_rotary_embedding_is_one_kernel_after_its_mask(x):
    x[0, 0, 0] = torch.nan  # which must stay in its two places
    assert launches(check_compiled(rotated, x), x) == 2


@pytest.mark.parametrize(
    ("bounds", "dtype", "count"), [((1,), None, 1), ((-3, -2), torch.float32, 1), ((2, 4), None, 2)]
)
def test_the_position_of_one_token_takes_no_launch(bounds, dtype, count):
    def positions(seen):
        return torch.arange(*bounds, dtype=dtype, device=seen.device) + seen

    assert launches(check_compiled(positions, PLACES), PLACES) == count


def with_index_copy(cache, places, new):
    return cache.index_copy_(0, places, new).sum(0)


def with_indices(cache, places, new):
    cache[places] = new
    return cache.sum(0)


@pytest.mark.parametrize("update", [with_index_copy, with_indices])
def test_a_cache_is_updated_without_a_copy(update):
    inputs = sample(7, 4), PLACES, sample(2, 4)
    assert launches(check_compiled(update, *inputs), *inputs) == launches(update, *inputs)


def reads_the_old_cache_later(cache, places, new):
    old = cache.clone()
    return old - cache.index_copy_(0, places, new)


def returns_a_copy(cache, places, new):
    updated = cache.index_copy(0, places, new)
    cache.copy_(updated)
    return updated[1:]


def moves_rows(cache, places, new):
    return cache.index_copy_(0, places, cache[1:3].clone()) + 1


@pytest.mark.parametrize("update", [reads_the_old_cache_later, returns_a_copy, moves_rows])
def test_an_update_in_place_changes_nothing_else(update):
    cache, places, new = sample(7, 4), PLACES.gpu(), sample(2, 4)
    compiled, moved = check_compiled(update, cache.clone(), PLACES, new), cache.gpu()
    result = compiled(moved, places, new.gpu())
    before = result.cpu()
    moved.zero_()
    assert torch.equal(result.cpu(), before)


def test_a_residual_stream_is_stored_and_not_summed_again_by_each_norm():
    def peak(layers):
        def model(x, weight):
            for _ in range(layers):
                wide = x.float()
                x = x + (wide * wide.square().mean(-1, keepdim=True).rsqrt()).to(x.dtype) @ weight
            return x

        inputs = sample(256, 64).half().gpu(), (sample(64, 64) / 8).half().gpu()
        compiled = torch.compile(model, fullgraph=True)
        torch.gpu.reset_peak_memory_stats()
        before = torch.gpu.memory_allocated()
        result = compiled(*inputs)
        extra = torch.gpu.max_memory_allocated() - before
        assert (result - model(*inputs)).float().norm() < 2e-3 * result.float().norm()
        return extra / result.nbytes

    assert peak(12) <= 5


def normalised(x, residual, weight):
    x = x + residual
    return x, weight * (x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt())


def standardised(x, residual, weight):
    variance, mean = torch.var_mean(x + residual, -1, keepdim=True)
    return mean, (x + residual - mean) * variance.rsqrt() * weight


@pytest.mark.parametrize("norm", [normalised, standardised])
@pytest.mark.parametrize("shape", [(1, 1, 8192), (2, 35, 96), (3, 701)], ids=str)
def test_a_norm_of_rows_is_one_kernel(norm, shape):
    inputs = sample(*shape), sample(*shape), sample(shape[-1])
    assert launches(check_compiled(norm, *inputs), *inputs) == 1


def test_a_norm_in_place_reads_the_old_values():
    def normalise(x):
        return x.mul_(2).div_(x.abs().amax(-1, keepdim=True)).sum(0)

    check_compiled(normalise, sample(5, 2000))


@needs_later_torch
def test_repeated_heads_are_read_in_place():
    def attend(query, key, value):
        key, value = (x[:, :, None].expand(2, 2, 3, 9, 8).reshape(2, 6, 9, 8) for x in (key, value))
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)

    inputs = sample(2, 6, 1, 8), sample(2, 2, 9, 8), sample(2, 2, 9, 8)
    assert launches(check_compiled(attend, *inputs), *inputs) == 1


@needs_later_torch
@pytest.mark.parametrize("dynamic", [False, True])
def test_one_tensor_may_be_both_the_repeated_keys_and_the_values(dynamic):
    def attend(query, memory):
        batch, heads, length, width = memory.shape
        memory = memory[:, :, None].expand(batch, heads, 3, length, width).flatten(1, 2)
        return torch.nn.functional.scaled_dot_product_attention(query, memory, memory)

    check_compiled(attend, sample(2, 6, 1, 8), sample(2, 2, 9, 8), dynamic=dynamic)


def test_one_new_key_goes_into_its_cache_from_the_kernel_that_makes_it():
    def remember(cache, place, key):
        cache.index_copy_(1, place, key.sin() * 2)

    cache, key, compiled = sample(3, 7, 8), sample(3, 1, 8), torch.compile(remember, fullgraph=True)
    moved = cache.gpu()
    for place in torch.tensor([[5], [0], [6], [5]]):
        key += 1
        assert launches_of(compiled, moved, place.gpu(), key.gpu()) == 1
        remember(cache, place, key)
        assert_same(moved, cache)
    with pytest.raises(IndexError, match="index_copy_: index 7 is out of bounds"):
        compiled(moved, torch.tensor([7]).gpu(), key.gpu())
        torch.gpu.synchronize()
    assert_same(moved, cache)
