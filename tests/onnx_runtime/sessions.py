"""Models and sessions for the tests. The CPU provider is the oracle."""

import re
import subprocess

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import onnxruntime_rekindle

MICROSOFT = "com.microsoft"
RELEASE = tuple(map(int, onnxruntime.__version__.split(".")[:3]))


def options(level=3):
    made = onnxruntime.SessionOptions()
    made.log_severity_level = level
    made.intra_op_num_threads = 1
    return made


def _source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def on_cpu(model):
    return onnxruntime.InferenceSession(_source(model), options(), providers=["CPUExecutionProvider"])


def on_device(model, wholly=True, level=3):
    """With `wholly`, it raises if a node stays with the CPU."""
    chosen = onnxruntime_rekindle.add_to(options(level))
    if wholly:
        chosen.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return onnxruntime.InferenceSession(_source(model), chosen, enable_fallback=0)


def reported(model, capfd, feeds=None):
    """A session, and the line in which it says where its nodes run. If none is ours, that needs a run."""
    capfd.readouterr()
    session = on_device(model, wholly=False, level=1)
    if feeds:
        session.run(None, feeds)
    (line,) = re.findall(r"Rekindle runs .*\.", capfd.readouterr().err)
    return session, line


def node(op, inputs, outputs="y", **attributes):
    """Names are separated by spaces, and a dash is an absent one."""
    domain, _, name = op.rpartition(".")
    inputs, outputs = (["" if word == "-" else word for word in names.split()] for names in (inputs, outputs))
    return helper.make_node(name, inputs, outputs, domain=domain, **attributes)


def port(name, example, sizes=None):
    dtype = helper.np_dtype_to_tensor_dtype(np.asarray(example).dtype)
    return helper.make_tensor_value_info(name, dtype, np.shape(example) if sizes is None else sizes)


def graph(nodes, inputs, outputs="y", constants=None):
    """The outputs' types are left to inference."""
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    return helper.make_graph(nodes, "graph", inputs, results, tensors)


def model(nodes, feeds, outputs="y", constants=None, sizes=None, opset=18):
    """`sizes` has the declared shapes of the inputs that vary."""
    inputs = [port(name, example, (sizes or {}).get(name)) for name, example in feeds.items()]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph(nodes, inputs, outputs, constants), opset_imports=opsets, ir_version=10)


def floats(*sizes, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *sizes]).standard_normal(sizes).astype(dtype)


def integers(*sizes, below=256, start=0, dtype=np.int64, seed=0):
    return np.asarray(np.random.default_rng([seed, *sizes]).integers(start, below, sizes)).astype(dtype)


def assert_same(results, expected, tolerance=2e-5):
    """Floats may differ by that share of the largest, or by a few roundings of a half."""
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(result, wanted)
            continue
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0).astype(np.float64)
        share = max(tolerance, 4 * float(np.finfo(wanted.dtype).eps))
        np.testing.assert_allclose(result, wanted, rtol=0, atol=share * largest)


def assert_agrees(model, *calls, tolerance=2e-5, wholly=True):
    ours, oracle = on_device(model, wholly), on_cpu(model)
    for feeds in calls:
        assert_same(ours.run(None, feeds), oracle.run(None, feeds), tolerance)


def infer(path, feeds, outputs):
    """Runs a model file with rekindle-infer."""
    command = ["rekindle-infer", path]
    for place, (name, given) in enumerate(feeds.items()):
        np.save(path.with_name(f"input{place}.npy"), given)
        command += ["--input", f"{name}={path.with_name(f'input{place}.npy')}"]
    results = [path.with_name(f"output{place}.npy") for place in range(outputs)]
    ended = subprocess.run([*command, *(f"--output={it}" for it in results)], capture_output=True, text=True)
    if ended.returncode != 0:
        raise RuntimeError(ended.stderr)
    return [np.load(result) for result in results]
