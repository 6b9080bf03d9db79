"""onnx's own tests of its operators."""

import ctypes
import functools
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnxruntime import OrtValue
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from onnx_runtime import sessions

REFUSALS = (
    errors.Fail,
    errors.NotImplemented,
    errors.InvalidGraph,
    errors.InvalidArgument,
    errors.RuntimeException,
)


def is_numeric(case):
    ports = (*case.model.graph.input, *case.model.graph.output)
    return all(port.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for port in ports)


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # some cases overflow on purpose
    CASES = {case.name: case for case in collect_testcases(None) if is_numeric(case)}


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def as_value(array):
    """ONNX Runtime takes NumPy's own dtypes only."""
    array = array.copy(order="C")
    if array.dtype.isbuiltin == 1:
        return OrtValue.ortvalue_from_numpy(array)
    number = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), number)


def check(session, case):
    for inputs, outputs in case.data_sets:
        feeds = {port.name: as_value(as_array(given)) for port, given in zip(case.model.graph.input, inputs)}
        for value, given in zip(session.run_with_ort_values(None, feeds), outputs):
            expected = as_array(given)
            assert value.element_type() == onnx.helper.np_dtype_to_tensor_dtype(expected.dtype)
            assert (tuple(value.shape()), value.tensor_size_in_bytes()) == (expected.shape, expected.nbytes)
            data = ctypes.string_at(value.data_ptr(), expected.nbytes) if expected.size else b""
            result = np.frombuffer(data, expected.dtype).reshape(expected.shape)
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(result, expected)
            else:
                # onnx's own runner gives bfloat16 two units in the last place.
                share = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(result.astype(float), expected.astype(float), share, case.atol)


@functools.cache
def passes_on_cpu(name):
    if "bernoulli" in name or "training_dropout" in name:  # by chance
        return False
    try:
        check(sessions.on_cpu(CASES[name].model), CASES[name])
    except (*REFUSALS, AssertionError, RuntimeError):
        return False
    return True


def wholly_on_device(name):
    try:
        return sessions.on_device(CASES[name].model, level=4)
    except REFUSALS:
        return None


def flaw_of(name):
    """The CPU provider fails these too."""
    if re.match(r"test_logsoftmax_small_log_probability_float(32|64).*expanded", name):
        return "the graph adds a tiny number to 1, and the case expects it back"
    if re.match("test_resize_downsample_scales_.*_align_corners", name) and onnx.__version__ < "1.24":
        return "onnx 1.24 corrected it"
    return (
        "it expects NumPy's rounding error, 2e-7, in place of zeros"
        if name.startswith("test_dft_inverse")
        else None
    )


@pytest.mark.one_in(6)
@pytest.mark.parametrize("name", CASES)
def test_what_is_claimed_passes(name):
    if flaw_of(name) and not passes_on_cpu(name):
        pytest.xfail(flaw_of(name))
    session = wholly_on_device(name)
    if session is None and not passes_on_cpu(name):
        pytest.skip("neither provider runs it")
    check(session or sessions.on_device(CASES[name].model, wholly=False), CASES[name])


def test_most_of_what_the_cpu_passes_runs_wholly_on_the_device():
    passing = [name for name in CASES if passes_on_cpu(name)]
    left = [name for name in passing if wholly_on_device(name) is None]
    print(f"{len(passing) - len(left)} of {len(passing)} run wholly on the device. The others:", *left)
    assert len(passing) > 1000
    assert len(left) <= 0.15 * len(passing)
