"""rekindle.kernel: a user's source runs as written, and its mistakes are named."""

import importlib

import pytest
import torch

import rekindle
from support import ROOT, assert_same, gradients, run_python, run_script, sample, scattered, to_gpu
from support.releases import needs_later_torch

EXAMPLE = ROOT / "examples" / "own_kernel.py"
SOURCE = """// Größe: a comment may be in any language
if (GLOBAL_ID < p.threads)
  STORE(out, GLOBAL_ID, LOAD_AS(T, x, GLOBAL_ID) * p.factor + p.shift);
"""
affine = rekindle.kernel(SOURCE, "out", name="affine")


def mapped(x, kernel=affine):
    out = torch.empty(x.shape, device=x.device, dtype=x.dtype)
    kernel(out=out, x=x, factor=0.5, shift=3)
    return out


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_it_takes_any_size_and_strides_with_one_compile(dtype):
    mapped(torch.ones(1, dtype=dtype, device="gpu"))
    for x in (sample(1000, dtype=dtype), sample(0, dtype=dtype), sample(3, 5, dtype=dtype)):
        moved, compiles = x.gpu(), rekindle.counters()["compiles"]
        assert_same(mapped(moved), x / 2 + 3)
        assert rekindle.counters()["compiles"] == compiles
    assert_same(mapped(to_gpu(scattered(x))), x / 2 + 3)


@pytest.mark.parametrize(
    "saved", ["\ufeff" + SOURCE, SOURCE.replace("\n", "\r\n"), SOURCE.replace("\n", "\r"), SOURCE + "// \\"]
)
@pytest.mark.one_in(1)
def test_source_may_be_as_an_editor_saved_it(saved):
    assert mapped(torch.ones(1, device="gpu"), rekindle.kernel(saved, "out")).item() == 3.5


def test_every_documented_function_of_math_exists():
    names = (
        "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp log expm1 log1p sqrt rsqrt erf floor ceil"
    )
    x = torch.tensor(0.3)
    expected = {f"{name}(v)": getattr(torch, name)(x) for name in names.split()} | {
        "acosh(v + 1)": (x + 1).acosh(),
        "pow(v, v)": x**x,
        "fabs(-v) + fmin(v, (T)0) + fmax(v, (T)1) + fmod(v, (T)0.25)": x + 1 + x % 0.25,
        "MIN(v, (T)INFINITY) + MAX(v, (T)0) + (isnan(v + (T)NAN) ? 1 : 0)": 2 * x + 1,
    }
    lines = "".join(f"STORE(out, {place}, {call});\n" for place, call in enumerate(expected))
    out = torch.empty(len(expected), device="gpu")
    rekindle.kernel(f"const T v = p.x;\nif (GLOBAL_ID == 0) {{\n{lines}}}", "out")(out=out, x=0.3)
    assert_same(out, torch.stack(list(expected.values())))


def test_groups_share_memory_and_add_atomically():
    source = """
        SHARED float squares[GROUP_SIZE];
        squares[LOCAL_ID] = GLOBAL_ID < p.threads ? square(x[GLOBAL_ID]) : 0;
        BARRIER();
        if (LOCAL_ID > 0) return;
        float sum = 0;
        for (int i = 0; i < GROUP_SIZE; ++i) sum += squares[i];
        atomic_add_float(total, sum);
    """
    kernel = rekindle.kernel(
        source, "total", functions="DEVICE float square(float v) { return v * v; }", group_size=32
    )
    total = torch.zeros((), device="gpu")
    kernel(100, total=total, x=torch.arange(100.0).gpu())
    assert total.item() == sum(i * i for i in range(100))


def test_an_input_keeps_its_values_while_an_output_overwrites_them():
    x = torch.arange(1000.0).gpu()
    rekindle.kernel("if (GLOBAL_ID < p.threads) out[GLOBAL_ID] = x[p.threads - 1 - GLOBAL_ID];", "out")(
        out=x, x=x
    )
    assert_same(x, torch.arange(1000.0).flip(0))


def test_a_compile_error_shows_the_users_line():
    script = r"""
        import pytest
        out = torch.empty(1, device="gpu")
        with pytest.raises(RuntimeError, match=r"source, line 3: out\[0\] = missing;"):
            rekindle.kernel("\nint a = 0;\nout[0] = missing;", "out")(out=out)
        with pytest.raises(RuntimeError, match="functions, line 2: DEVICE flaot f"):
            rekindle.kernel("", "out", functions="\nDEVICE flaot f() { return 1; }")(out=out)
    """
    run_script(script, REKINDLE_DUMP_DIR=None)  # every dumped kernel must pass the portability check


@pytest.mark.one_in(1)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: affine(x=x), "needs a tensor for its output out"),
        (lambda x: affine(out=x.t()), "must be contiguous"),
        (lambda x: affine(out=x, x=x.cpu()), "same device"),
        (lambda x: affine(out=x, x="text"), "x must be a tensor, an int or a float"),
        (lambda x: affine(out=x, p=1), "means something else"),
        (lambda x: affine(out=x, **{"a; b": 1}), "identifiers"),
        (lambda x: affine(-1, out=x), "cannot run -1 threads"),
        (lambda x: affine(out=x, x=x.clone().requires_grad_()), "has no gradient"),
        (lambda x: affine(out=x, **{f"x{i}": x for i in range(15)}), "at most 15 tensors"),
        (lambda x: rekindle.kernel("", ["a", "b"])(a=x, b=x[1]), "shares memory"),
        (lambda x: rekindle.kernel("", "out", name="a(){}")(out=x), "names are ASCII letters"),
        (lambda x: rekindle.kernel("", "out", group_size=1 << 20)(out=x), "A group on this device has 1 to"),
        (lambda x: rekindle.kernel("a\0", "out"), "null character"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        call(torch.ones(2, 2, device="gpu"))


def test_autograd_notices_a_write_to_a_saved_tensor():
    saved, weight = torch.ones(2, device="gpu"), torch.ones(2, device="gpu", requires_grad=True)
    loss = (saved * weight).sum()
    affine(out=saved, x=saved, factor=2.0, shift=0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=needs_later_torch)])
def test_the_examples_function_has_the_right_gradients(compiles, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    snake = importlib.import_module(EXAMPLE.stem).Snake
    function = torch.compile(lambda *x: snake.apply(*x) * 2, fullgraph=True, disable=not compiles)
    for rows in (5, 9):
        x, a = sample(rows, 7).requires_grad_(), (torch.rand(7) + 1).requires_grad_()
        moved = [to_gpu(x), to_gpu(a)]
        actual, expected = function(*moved), (x + (a * x).sin() ** 2 / a) * 2
        assert_same([actual, *gradients(actual, moved)], [expected, *gradients(expected, [x, a])])


@needs_later_torch
def test_it_works_in_a_custom_operator_compiled_and_recorded():
    @torch.library.custom_op("rekindle_tests::affine", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        return mapped(x)

    operator.register_fake(lambda x: x.new_empty(x.shape))
    operator.register_autograd(lambda _, gradient: gradient / 2)
    x = torch.ones(3, device="gpu", requires_grad=True)
    torch.compile(lambda x: operator(x * 4).sum(), fullgraph=True)(x).backward()
    assert x.grad.tolist() == [2] * 3
    with torch.gpu.graph(graph := torch.gpu.CUDAGraph()):
        y = operator(x.grad)
    graph.replay()
    assert y.tolist() == [4] * 3


@pytest.mark.one_in(3)
def test_the_example_fits_its_curve():
    assert float(run_python(EXAMPLE).stdout.split()[3]) < 0.02
