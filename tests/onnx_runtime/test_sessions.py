"""Sizes that vary, control flow, weights, threads and errors."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

import onnxruntime_rekindle
from onnx_runtime import networks, sessions
from onnx_runtime.sessions import assert_agrees, assert_same, floats, model, node
from onnxruntime_rekindle import counters
from runtime.refusing import refusing_library

HAS_CONTROL_FLOW = sessions.RELEASE >= (1, 27)


def cost_of(session, feeds):
    before = counters()
    session.run(None, feeds)
    return {name: total - before[name] for name, total in counters().items()}


@pytest.mark.parametrize(
    ("network", "inputs"), [(networks.encoder, networks.tokens), (networks.classifier, networks.images)]
)
def test_a_new_size_compiles_nothing_and_moves_only_its_own_tensors(network, inputs, capfd):
    session, line = sessions.reported(network(), capfd)
    assert line.endswith("in 1 partition.")
    assert_agrees(network(), inputs(1, 7), inputs(5, 40), inputs(6, 38))
    session.run(None, inputs(5, 40))
    feeds = inputs(7, 44)
    cost = cost_of(session, feeds)
    assert (cost["compiles"], cost["memory_allocated"]) == (0, 0)
    assert cost["bytes_to_device"] == sum(given.nbytes for given in feeds.values())
    assert cost["bytes_to_host"] == sum(result.nbytes for result in session.run(None, feeds))


def test_an_empty_batch_gives_empty_results():
    (result,) = sessions.on_device(networks.classifier()).run(None, networks.images(0, 9))
    assert result.shape == (0, 500)


@pytest.mark.parametrize("on_data", [False, True])
@pytest.mark.parametrize("network", [networks.branching, networks.looping])
def test_control_flow_follows_each_call(network, on_data):
    calls = [networks.rows(*it) for it in ((2, 1), (9, 1), (9, -1), (9, 3), (2, -1), (9, 1), (9, 3))]
    assert_agrees(network(on_data), *calls, wholly=HAS_CONTROL_FLOW)


def test_a_long_loop_is_cut_into_sections():
    assert_agrees(
        networks.looping(False), *[networks.rows(1500, 0)] * 2, tolerance=1e-4, wholly=HAS_CONTROL_FLOW
    )


def test_a_branch_with_a_node_of_the_cpu_still_runs(capfd):
    made = networks.branching(True, other="MeanVarianceNormalization")
    (inner,) = (it.g.node[0] for it in made.graph.node[-1].attribute if it.name == "else_branch")
    inner.attribute.append(onnx.helper.make_attribute("axes", [1]))
    reason = (
        "MeanVarianceNormalization (no mapping) in If"
        if HAS_CONTROL_FLOW
        else "If (ONNX Runtime before 1.27)"
    )
    assert f"on the CPU: 1 {reason}" in sessions.reported(made, capfd, networks.rows(3))[1]
    assert_agrees(made, networks.rows(3, 1), networks.rows(3, -1), wholly=False)


def test_a_weight_that_is_also_an_input_stays_on_the_device_until_a_call_replaces_it():
    feeds = {"x": floats(2, 64), "W": floats(64, 64)}
    made = model([node("MatMul", "x W")], feeds, constants={"W": floats(64, 64, seed=1)})
    usual = {"x": feeds["x"]}
    assert_agrees(made, usual, feeds, usual)
    session = sessions.on_device(made)
    session.run(None, usual)
    assert cost_of(session, usual)["bytes_to_device"] == feeds["x"].nbytes


def test_weights_may_lie_in_another_file(tmp_path):
    path = tmp_path / "modèle one.onnx"
    onnx.save(networks.classifier(), path, save_as_external_data=True, location="weights.bin")
    assert path.stat().st_size < (tmp_path / "weights.bin").stat().st_size / 10
    assert_agrees(path, networks.images(2, 12))


def test_threads_share_sessions_and_only_the_one_with_a_bad_index_fails():
    oracle, shared = sessions.on_cpu(networks.encoder()), sessions.on_device(networks.encoder())

    def work(number):
        session = shared if number % 2 else sessions.on_device(networks.encoder())
        feeds = networks.tokens(2, 20 + number % 3)
        if number % 4 == 1:
            with pytest.raises(InvalidArgument, match="300"):
                session.run(None, {**feeds, "ids": feeds["ids"] * 0 + 300})
        assert_same(session.run(None, feeds), oracle.run(None, feeds))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(24)))


def test_a_large_input_arrives_whole():
    feeds = {"x": floats(700_001)}
    assert_agrees(model([node("Neg", "x")], feeds), feeds, {"x": feeds["x"][::-1].copy()})


def test_a_closed_session_gives_its_memory_back():
    before = counters()["memory_allocated"]
    session = sessions.on_device(networks.classifier())
    session.run(None, networks.images(2, 12))
    assert counters()["memory_allocated"] > before
    del session
    assert counters()["memory_allocated"] == before


def test_shapes_that_do_not_fit_name_their_node():
    feeds = {"x": floats(2, 3), "z": floats(4, 3)}
    made = model([node("Add", "x z", name="joining")], feeds, sizes={"x": ["a", 3], "z": ["b", 3]})
    with pytest.raises(Fail, match=r"Add 'joining'.*\[4, 3\]"):
        sessions.on_device(made).run(None, feeds)


def test_a_missing_gpu_is_named():
    with pytest.raises(RuntimeError, match="99"):
        onnxruntime_rekindle.add_to(onnxruntime.SessionOptions(), device_id=99)


SURVIVOR = """
import ctypes, sys, numpy as np, onnxruntime, onnxruntime_rekindle
session = onnxruntime.InferenceSession(sys.argv[1], onnxruntime_rekindle.add_to(onnxruntime.SessionOptions()))
for size in map(int, sys.argv[2:]):
    if size < 0:  # the next launch finds the device gone
        ctypes.CDLL(None).refuse(b"clEnqueueNDRangeKernel", 0, -5)
    try:
        print(session.run(None, {"x": np.ones(abs(size), np.float32)})[0].sum())
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail as error:
        print(str(error).replace("\\n", " "))
"""


def survive(folder, *sizes):
    onnx.save(model([node("Neg", "x")], {"x": floats(1)}, sizes={"x": ["n"]}), folder / "model.onnx")
    command = [sys.executable, "-c", SURVIVOR, folder / "model.onnx", *map(str, sizes)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def test_a_full_memory_is_an_error_and_the_session_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("REKINDLE_MEMORY_LIMIT", "32MiB")
    first, full, last = survive(tmp_path, 3, 6 << 20, 5)
    assert (first, last) == ("-3.0", "-5.0")
    assert "out of memory" in full.lower()


def test_a_device_that_fails_is_an_error_and_the_process_lives(tmp_path, monkeypatch):
    counters()
    if sys.platform != "linux" or "libOpenCL" not in Path("/proc/self/maps").read_text():
        pytest.skip("needs OpenCL on Linux")
    monkeypatch.setenv("LD_PRELOAD", str(refusing_library("opencl", tmp_path)))
    monkeypatch.setenv("REKINDLE_DRIVER", "opencl")
    first, failed, last = survive(tmp_path, 3, -4, 5)
    assert first == "-3.0" and "Rekindle: " in failed
    assert last == "-5.0" or "Rekindle: " in last
