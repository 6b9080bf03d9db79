"""Whole programs on the Metal driver, with the stand-in in place of Apple's frameworks."""

import json

import pytest

from export.files import built_by_cmake
from quantized.weights import FORMATS, random_weights
from support import ROOT, run_python, run_script

pytestmark = pytest.mark.one_in(4)


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    built = built_by_cmake("tests/metal/libMetal.so")
    if not built:
        pytest.skip("the stand-in is built with the C++ tests, on Linux with clang")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(built.parent), prepend=":")
    monkeypatch.setenv("REKINDLE_DRIVER", "metal")
    monkeypatch.setenv("REKINDLE_TUNE", "0")
    monkeypatch.delenv("REKINDLE_DUMP_DIR", raising=False)


def test_the_integrated_gpu_is_hidden_unless_asked_for():
    script = "print([torch.gpu.get_device_name(index) for index in range(torch.gpu.device_count())])"
    assert run_script(script).stdout == "['Stand-in Radeon']\n"
    script += "; assert torch.arange(5).byte().gpu()[1:].to('gpu:1').tolist() == [1, 2, 3, 4]"
    assert (
        run_script(script, REKINDLE_VISIBLE_DEVICES="1,0").stdout == "['Stand-in Iris', 'Stand-in Radeon']\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize("mac", ["oldest", "intel", "amd", "apple"])
def test_every_family_of_kernels_matches_the_cpu(mac, monkeypatch):
    monkeypatch.setenv("STAND_IN_MAC", mac)
    (report,) = json.loads(run_python("-m", "rekindle._self_test", "--full").stdout)
    assert {name: outcome for name, outcome in report["operators"].items() if outcome != "passed"} == {}
    assert report["self_test"] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(("mac", "one_in"), [("oldest", 59), ("apple", 101)])
def test_a_slice_of_opinfo_matches_the_cpu(mac, one_in, check_opinfo):
    check_opinfo(one_in, STAND_IN_MAC=mac)


@pytest.mark.parametrize(("mac", "width"), [("intel", 8), ("amd", 32), ("apple", 32)])
def test_kernels_with_subgroups_match_the_cpu(mac, width):
    run_script(
        f"""
        import torch.nn.functional as F
        from support import check, sample

        assert torch.gpu.get_device_properties().subgroup_width == {width}
        check(lambda x: x.softmax(1), sample(3, 700))
        check(lambda x: F.layer_norm(x, [20]), sample(50, 20))
        check(lambda x: x.sort(stable=True), sample(9000))
        """,
        with_support=True,
        STAND_IN_MAC=mac,
    )


def test_a_users_kernel_and_a_recorded_graph_run(monkeypatch):
    monkeypatch.setenv("STAND_IN_MAC", "oldest")
    assert float(run_python(ROOT / "examples" / "own_kernel.py").stdout.split()[3]) < 0.02
    script = """
        x = torch.ones(2, device="gpu")
        with torch.gpu.graph(graph := torch.gpu.CUDAGraph()):
            x += x
        graph.replay(), graph.replay()
        assert x.tolist() == [4, 4]
        rekindle.kernel("\\nx[0] = missing;", "x")(x=x)
    """
    assert "source, line 2: x[0] = missing;" in run_script(script, check=False).stderr


def test_the_metal2_profile_gives_the_oldest_form_on_a_new_mac():
    script = "print(torch.gpu.get_device_properties().toolchain[:9], torch.arange(5).gpu().sum().item())"
    assert run_script(script, STAND_IN_MAC="apple", REKINDLE_PROFILE=None).stdout == "Metal 4.1 10\n"
    assert run_script(script, STAND_IN_MAC="apple", REKINDLE_PROFILE="metal2").stdout == "Metal 2.0 10\n"


def test_what_works_on_bits_keeps_subnormals_although_arithmetic_flushes_them():
    run_script(
        """
        tiny = torch.tensor([0.0, -0.0, 1e-45, -1e-45, 3e-40, -3e-40, 1.1754944e-38, 1.0, -1.0])
        assert (tiny.gpu() * 3).cpu()[4] == 0
        for name, work in {
            "copy": lambda x: torch.cat([x, x.flip(0)]),
            "bfloat16": lambda x: x.bfloat16().float(),
            "half": lambda x: (x * 1e-7).half().float(),
            "nextafter": lambda x: torch.nextafter(x[:, None], x),
            "sort": lambda x: x.sort(stable=True).values,
            "fraction": lambda x: x.frexp().mantissa,
            "exponent": lambda x: x.frexp().exponent,
        }.items():
            assert torch.equal(work(tiny.gpu()).cpu().view(torch.int32), work(tiny).view(torch.int32)), name
        """
    )


def test_a_graph_that_compiles_ahead_matches_the_cpu():
    run_script(
        """
        import torch.nn.functional as F
        from support import check, sample

        def layers(images, filters, matrix):
            return (F.conv2d(images, filters).relu().flatten(1) @ matrix).tanh()

        compiled = torch.compile(layers, fullgraph=True)
        inputs = [(sample(*shape) / 3).requires_grad_() for shape in ((9, 2, 5, 5), (3, 2, 3, 3), (27, 10))]
        check(lambda *given: (compiled if given[0].is_gpu else layers)(*given), *inputs)
        """,
        with_support=True,
    )


@pytest.mark.slow
def test_mnist_trains():
    pytest.importorskip("mlxtend")
    script = """
        from support import mnist_accuracy
        assert torch.gpu.get_device_properties().driver == "metal"
        assert mnist_accuracy() > 0.75
        """
    run_script(script, with_support=True)


@pytest.mark.one_in(12)
@pytest.mark.parametrize("name", FORMATS)
def test_packed_weights_match_their_library(name):
    random_weights(name, 1, 768)  # which skips the test if that library is missing
    run_script(
        f"""
        from quantized.test_formats import check_gradient, check_products, check_widening
        from quantized.weights import WITH_ANY_ROWS, moved, random_weights

        assert torch.gpu.get_device_properties().driver == "metal"
        for columns in (768, 77) if {name!r} in WITH_ANY_ROWS else (768,):
            matrix, values = random_weights({name!r}, 13, columns)
            check_widening(moved(matrix), values)
            check_products(moved(matrix), values, [1, 3, 17])
            check_gradient(moved(matrix), values)
        """,
        with_support=True,
        STAND_IN_MAC="amd" if FORMATS.index(name) % 3 == 0 else "oldest",
    )
