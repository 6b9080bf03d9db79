"""Property-based tests: any view gives what the CPU gives."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support import assert_same, check, launches_of, sample, scattered, to_gpu

shapes = st.lists(st.sampled_from([1, 1, 2, 3, 4, 5, 8, 12]), max_size=4)


@st.composite
def views(draw, shape, dtype=torch.float32, broadcast=True):
    """A tensor of the shape, permuted, stepped, offset, and perhaps expanded."""
    order = draw(st.permutations(range(len(shape))))
    own = [1 if broadcast and draw(st.integers(0, 5)) == 0 else size for size in shape]
    strides, reach = [0] * len(shape), 1
    for dim in order:
        strides[dim] = reach * draw(st.sampled_from([1, 1, 1, 2, 3]))
        reach = strides[dim] * own[dim] + draw(st.sampled_from([0, 0, 1, 4]))
    offset = draw(st.sampled_from([0, 0, 1, 4]))
    return sample(offset + reach + 3, dtype=dtype).as_strided(own, strides, offset).expand(shape)


def storage_of(tensor):
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)


@given(st.data(), shapes)
def test_pointwise_reads_any_views_and_writes_nothing_outside_its_own(data, shape):
    out = data.draw(views(shape, broadcast=False))
    check(
        lambda a, b, out: storage_of(torch.add(a, b, alpha=3, out=out)),
        data.draw(views(shape)),
        data.draw(views(shape)),
        out,
    )


@given(st.data(), shapes, st.sampled_from([torch.uint8, torch.float16, torch.float32, torch.int64]))
def test_transfers_keep_the_gaps_of_both_sides(data, shape, dtype):
    source, target = data.draw(views(shape, dtype)), data.draw(views(shape, broadcast=False))
    uploaded, downloaded = to_gpu(target), storage_of(target).clone()
    uploaded.copy_(source)
    downloaded.as_strided(shape, target.stride(), target.storage_offset()).copy_(to_gpu(source))
    target.copy_(source)
    assert_same([storage_of(uploaded), downloaded], [storage_of(target)] * 2)


@given(st.data(), shapes.filter(len))
def test_reductions_and_softmax_take_any_view_and_dimensions(data, shape):
    dims = data.draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True))
    check(lambda x: (x.sum(dims), x.argmax(dims[0]), x.softmax(dims[0])), data.draw(views(shape)))


@given(st.data(), st.lists(st.sampled_from([1, 3, 4, 16, 33, 40]), min_size=3, max_size=3))
def test_matrix_products_take_any_views(data, sizes):
    m, n, k = sizes
    a, b, bias = (data.draw(views(shape)) for shape in ([m, k], [k, n], [m, n]))
    out = data.draw(views([m, n], broadcast=False))
    check(lambda a, b, bias, out: storage_of(torch.addmm(bias, a, b, beta=2, out=out)), a, b, bias, out)


def test_many_dimensions_that_cannot_be_joined():
    x = sample(*[2] * 13)
    check(lambda x: x + x.permute(*reversed(range(13))), x)


def test_offsets_past_two_to_the_31_are_indexed_in_64_bits():
    properties = torch.gpu.get_device_properties()
    if not properties.int64 or min(properties.max_buffer_bytes, properties.total_memory // 4) < 2**32:
        pytest.skip("the device has no such buffers")
    far_apart = torch.empty(2**31 + 2**30 + 1, dtype=torch.uint8, device="gpu")[:: 2**30]
    far_apart.copy_(torch.tensor([1, 2, 3, 4], dtype=torch.uint8))
    assert (far_apart + 1).tolist() == [2, 3, 4, 5]
    assert far_apart.sum().item() == 10
    del far_apart
    torch.gpu.empty_cache()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.complex128], ids=str)
def test_large_copies_between_layouts(dtype):
    images = sample(3, 70, 19, 21, dtype=dtype)
    check(lambda x: x.contiguous(memory_format=torch.channels_last), images)
    check(lambda x: x[:, 1:].permute(3, 0, 2, 1).contiguous(), images)
    check(
        lambda x, y: x[1:, :, 2:].copy_(y.mT),
        sample(3, 250, 142, dtype=dtype),
        sample(2, 140, 250, dtype=dtype),
    )


@pytest.mark.parametrize("dtype", [torch.bool, torch.half, torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize("dim", range(4))
def test_parts_with_long_runs_are_joined_by_quads(dim, dtype):
    def forms(*parts):
        ordered = [part.contiguous(memory_format=torch.channels_last) for part in parts]
        shifted = [torch.cat([part.flatten()[:1], part.flatten()])[1:].view(part.shape) for part in parts]
        halves = [part[..., :2] for part in parts]
        repeated = [part[:, :1].expand(part.shape) for part in parts]
        kinds = parts, ordered, shifted, halves, repeated, [*parts, ordered[0]]
        return [torch.cat(given, dim) for given in kinds], torch.stack([parts[1]] * 3, dim)

    shapes = [[length if d == dim else 4 for d in range(4)] for length in (4, 8, 1 if dim == 2 else 12)]
    check(forms, *(sample(*shape, dtype=dtype) for shape in shapes))


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_many_small_parts_are_joined_a_dozen_at_a_time(dim):
    shapes = [[(3, 4, 2)[d] if d != dim % 3 else place % 5 for d in range(3)] for place in range(19)]
    parts = [(scattered if place % 2 else torch.clone)(sample(*shape)) for place, shape in enumerate(shapes)]
    check(lambda *given: torch.cat(given, dim), *parts)
    assert launches_of(torch.cat, [part.gpu() for part in parts], dim) == 2
