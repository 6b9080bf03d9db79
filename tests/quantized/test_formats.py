"""Each packed format under each kernel, against the format's own library on the CPU."""

import pytest
import torch

import rekindle
from quantized.weights import FORMATS, WITH_ANY_ROWS, assert_product, moved, random_weights
from rekindle._quantized.matrix import linear, widened
from support import MATRIX_TILES, PLAIN_TILES, forced_candidate, run_script, scattered


def check_widening(matrix, values):
    # A multiply-add rounds once where the library may round twice.
    room = {"rtol": 2e-7, "atol": 2e-7 * values.abs().max().item() * bool(matrix.scales)}
    torch.testing.assert_close(widened(matrix, torch.float32).cpu(), values, **room)
    indices = torch.tensor([len(values) - 1, 0, 2, 0])
    torch.testing.assert_close(widened(matrix, torch.float32, indices.gpu()).cpu(), values[indices], **room)


def check_products(matrix, values, counts, dtype=torch.float32):
    for count in counts:
        x, bias = torch.randn(count, matrix.columns).to(dtype), torch.randn(matrix.rows).to(dtype)
        assert_product(linear(x.gpu(), matrix, bias.gpu()), x, values.t(), bias)


def check_gradient(matrix, values):
    x = torch.randn(19, matrix.columns, device="gpu", requires_grad=True)
    seed = torch.randn(19, matrix.rows)
    assert_product(torch.autograd.grad(linear(x, matrix), x, seed.gpu())[0], seed, values)


def test_the_tests_know_every_format():
    assert sorted(FORMATS) == sorted(rekindle._C.packed_formats())


@pytest.mark.one_in(1)
@pytest.mark.parametrize("name", FORMATS)
def test_widening_gives_the_librarys_values(name):
    matrix, values = random_weights(name, 13, 768)
    check_widening(moved(matrix), values)


@pytest.mark.one_in(4)
@pytest.mark.parametrize("name", FORMATS)
def test_products_and_gradients_equal_those_of_the_widened_weights(name):
    columns = 4352 + 32 * (
        name in ("Q4_0", "Q5_0", "Q8_0", "IQ4_NL")
    )  # so their rows start at odd halves too
    matrix, values = random_weights(name, 37, columns)
    check_products(moved(matrix), values, [1, 2, 7, 16, 17, 41])
    check_gradient(moved(matrix), values)


@pytest.mark.one_in(5)
@pytest.mark.parametrize("name", WITH_ANY_ROWS)
def test_rows_may_end_inside_a_block_or_a_byte(name):
    for columns in (77, 80):
        matrix, values = random_weights(name, 9, columns)
        check_widening(moved(matrix), values)
        check_products(moved(matrix), values, [3, 20])
        check_gradient(moved(matrix), values)


@pytest.mark.one_in(7)
@pytest.mark.parametrize("candidate", PLAIN_TILES)
def test_each_tile_and_each_share_of_rows(candidate):
    matrix, values = random_weights(["Q4_K", "Q4_0", "NF4", "Q6_K", "E4M3"][candidate % 5], 141, 1280)
    with forced_candidate(candidate):
        check_products(moved(matrix), values, [1, 5, 133])
        check_gradient(moved(matrix), values)


@pytest.mark.one_in(8)
@pytest.mark.parametrize("name", FORMATS)
def test_matrix_units_multiply_the_widened_weights(name):
    number = FORMATS.index(name)
    # The sums of E5M2 pass the range of float16.
    dtype = torch.float16 if number % 2 and "E5M2" not in name else torch.bfloat16
    columns = 736 if name in ("Q4_0", "Q8_0") else 768
    matrix = moved(random_weights(name, 141, columns)[0])
    x, seed = torch.randn(40, columns).to(dtype), torch.randn(40, 141).to(dtype)
    weights = widened(matrix, dtype).cpu()
    with forced_candidate(MATRIX_TILES[(number + 3) % len(MATRIX_TILES)]):
        assert_product(linear(x.gpu(), matrix), x, weights.t())
        assert_product(linear(seed.gpu(), matrix, None, True), seed, weights)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_dtypes(dtype):
    if dtype == torch.float64 and not torch.gpu.get_device_properties().fp64:
        pytest.skip("the device has no float64")
    matrix, values = random_weights("Q4_K", 21, 512)
    check_products(moved(matrix), values, [1], dtype)
    with forced_candidate(PLAIN_TILES[-2]):  # which, unlike matrix units, does not round the weights
        check_products(moved(matrix), values, [33], dtype)
    assert torch.equal(widened(moved(matrix), dtype).cpu(), values.to(dtype))


def test_many_inputs_widen_a_slab_of_rows_at_a_time():
    """Double precision always widens, and a small memory makes the slabs small."""
    if not torch.gpu.get_device_properties().fp64:
        pytest.skip("the device has no float64")
    script = """
        from quantized.test_formats import check_products, moved, random_weights
        matrix, values = random_weights("Q4_0", 700, 512)
        check_products(moved(matrix), values, [5], torch.float64)
        assert torch.gpu.max_memory_allocated() < 8 * values.numel()
        """
    run_script(script, with_support=True, REKINDLE_MEMORY_LIMIT="32MiB")


def test_operands_at_any_address_and_with_any_strides():
    matrix, values = random_weights("Q4_K", 5, 256)
    shifted = torch.cat([torch.zeros(3, dtype=torch.uint8), matrix.data.flatten()]).gpu()[3:]
    for count in (3, 17):
        x, bias = torch.randn(count, 256), torch.randn(5)
        product = linear(scattered(x.gpu()), matrix._replace(data=shifted), scattered(bias.gpu()))
        assert_product(product, x, values.t(), bias)


def test_batches_and_empty_inputs():
    matrix, values = random_weights("Q8_0", 5, 64)
    for shape in [(64,), (2, 3, 64), (0, 64), (2, 0, 64)]:
        x = torch.randn(shape)
        assert_product(linear(x.gpu(), moved(matrix)), x, values.t())


def test_an_input_that_is_not_finite_spoils_only_its_own_row():
    matrix, _ = random_weights("Q8_0", 5, 64)
    x = torch.randn(3, 64).index_fill(0, torch.tensor(2), torch.inf)
    assert linear(x.gpu(), moved(matrix)).isfinite().all(1).tolist() == [True, True, False]


def test_the_bias_has_a_gradient_and_autocast_chooses_the_dtype():
    matrix = moved(random_weights("Q8_0", 5, 64)[0])
    bias = torch.zeros(5, device="gpu", requires_grad=True)
    with torch.autocast("gpu", torch.float16):
        product = linear(torch.randn(2, 3, 64, device="gpu"), matrix, bias)
    product.sum().backward()
    assert product.dtype == torch.float16 and bias.grad.tolist() == [6] * 5


@pytest.mark.parametrize("count", [1, 8])
def test_a_few_inputs_take_one_launch_and_no_memory_but_their_result(count):
    matrix = moved(random_weights("Q4_K", 256, 1024)[0])
    x = torch.randn(count, 1024, device="gpu")
    torch.gpu.reset_peak_memory_stats()
    held, launches = torch.gpu.memory_allocated(), rekindle.counters()["launches"]
    linear(x, matrix)
    assert rekindle.counters()["launches"] == launches + 1
    assert torch.gpu.max_memory_allocated() - held == count * 256 * 4


@pytest.mark.one_in(1)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "Q9_9"}, "no packed format is named 'Q9_9'"),
        ({"rows": 6}, "6 rows of 64 weights in Q8_0 take 408 bytes, but 340 were given"),
        ({"rows": 4, "columns": 80}, "a row of 80 weights is no whole number of Q8_0 blocks"),
        ({"rows": -5, "columns": -64}, "cannot have -5 rows"),
        ({"format": "NF4", "rows": 10, "columns": 68}, "one tensor of scales, or four"),
    ],
)
def test_weights_that_do_not_fit_together_are_refused(changes, message):
    matrix = moved(random_weights("Q8_0", 5, 64)[0])._replace(**changes)
    with pytest.raises((RuntimeError, ValueError), match=message):
        widened(matrix, torch.float32)


def test_bad_inputs_and_indices_are_refused():
    matrix = moved(random_weights("Q8_0", 5, 64)[0])
    with pytest.raises(RuntimeError, match="take 64 features"):
        linear(torch.ones(2, 32, device="gpu"), matrix)
    with pytest.raises(IndexError, match="the index 5 is out of bounds for 5 packed rows"):
        widened(matrix, torch.float32, torch.tensor([5], device="gpu")).cpu()


@pytest.mark.parametrize("shape", [(3, 512, 100), (70, 264, 50), (33, 37, 9)])
@pytest.mark.parametrize("tile", [-1, 0, PLAIN_TILES[-2]])
def test_int8_by_int8_is_exact(shape, tile):
    rows, depth, columns = shape
    a, b = (torch.randint(-128, 128, (count, depth), dtype=torch.int8) for count in (rows, columns))
    with forced_candidate(tile):
        assert torch.equal(torch._int_mm(a.gpu(), b.gpu().t()).cpu(), a.int() @ b.int().t())


def test_large_int8_matrices_may_lie_across_their_depth():
    a, b = (torch.randint(-128, 128, (36, count), dtype=torch.int8) for count in (130, 129))
    assert torch.equal(torch._int_mm(a.gpu().t(), b.gpu()).cpu(), a.int().t() @ b.int())
