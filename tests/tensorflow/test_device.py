import gc
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

from tensorflow_rekindle import _attach

v1, raw = tf.compat.v1, tf.raw_ops


def run_python(code, **variables):
    result = subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, **variables}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


def test_the_device_has_its_own_name():
    name = tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0])["device_name"]
    assert name not in ("", "REKINDLE")


def test_memory_info_follows_the_tensors():
    def info():
        return tf.config.experimental.get_memory_info("GPU:0")

    tf.config.experimental.reset_memory_stats("GPU:0")
    before = info()["current"]
    held = tf.ones([1 << 22])
    assert 16 << 20 <= info()["current"] - before < 20 << 20
    del held
    assert info()["peak"] - info()["current"] > 15 << 20
    tf.config.experimental.reset_memory_stats("GPU:0")
    assert info()["peak"] == info()["current"]


def test_a_session_places_work_on_the_device():
    with tf.Graph().as_default(), v1.Session() as session:
        with tf.device("/gpu:0"):
            inputs, weight = v1.placeholder(tf.float32, [None, 3]), v1.Variable(tf.zeros([3, 1]))
            outputs = tf.reshape(inputs @ weight, [tf.shape(inputs)[0]])
            loss = tf.reduce_mean(tf.square(outputs - inputs[:, 1]))
            train = v1.train.GradientDescentOptimizer(0.3).minimize(loss)
        session.run(v1.global_variables_initializer())
        for _ in range(60):
            session.run(train, {inputs: np.eye(3)})
        np.testing.assert_allclose(session.run(weight), [[0], [1], [0]], atol=1e-4)


def test_a_variable_keeps_its_value_apart_from_its_readers():
    variable = tf.Variable([[1.0], [2.0]])
    first = variable.read_value()
    variable.assign_add([[1.0], [1.0]])
    second = variable.read_value()
    variable.scatter_nd_add([[0]], [[5.0]])
    third = variable.read_value()
    variable.assign([[0.0], [0.0]])
    assert [np.ravel(value).tolist() for value in (first, second, third, variable)] == [
        [1, 2],
        [2, 3],
        [7, 3],
        [0, 0],
    ]


def test_tensors_move_between_two_devices():
    code = """
import numpy as np, tensorflow as tf
for device in tf.config.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(device, True)
with tf.device("GPU:0"):
    first = tf.range(1000.0) * 2
with tf.device("GPU:1"):
    second = first + 1
assert second.device.endswith("GPU:1") and np.array_equal(second, np.arange(1000) * 2 + 1)
"""
    run_python(code, POCL_DEVICES="pthread pthread", REKINDLE_DRIVER="opencl")


def ones(*shape):
    return tf.ones(shape)


def convolve(images, weight, **options):
    return raw.Conv2D(input=images, filter=weight, **{"strides": [1] * 4, "padding": "VALID", **options})


BAD_INPUT = {
    "broadcast": lambda: ones(2) + ones(3),
    "product": lambda: ones(2, 3) @ ones(2, 3),
    "batches": lambda: ones(2, 3, 3) @ ones(4, 3, 3),
    "einsum": lambda: raw.Einsum(inputs=[ones(2)], equation="a->b"),
    "axis": lambda: tf.reduce_sum(ones(2), 1),
    "gather": lambda: tf.gather(ones(2, 2), [0, 2]),
    "negative index": lambda: tf.gather(tf.Variable([1.0]), [-1]),
    "gather from nothing": lambda: tf.gather(ones(0), [0]),
    "gather_nd": lambda: tf.gather_nd(ones(2, 2), [[0, 2]]),
    "scatter": lambda: tf.scatter_nd([[5]], [1.0], [3]),
    "scatter's shape": lambda: tf.scatter_nd([[1]], [1.0, 2.0], [3]),
    "segment": lambda: tf.math.unsorted_segment_sum(ones(2), [0, 2], 2),
    "label": lambda: tf.nn.sparse_softmax_cross_entropy_with_logits([3], ones(1, 3)),
    "channels": lambda: convolve(ones(1, 4, 4, 3), ones(1, 1, 2, 2)),
    "window": lambda: convolve(ones(1, 2, 2, 1), ones(5, 5, 1, 1)),
    "stride": lambda: convolve(ones(1, 2, 2, 1), ones(1, 1, 1, 1), strides=[1, 0, 1, 1]),
    "slice": lambda: tf.slice(ones(3), [2], [2]),
    "index": lambda: ones(3)[3],
    "concat": lambda: tf.concat([ones(2, 2), ones(3, 3)], 0),
    "split": lambda: tf.split(ones(5), 2),
    "permutation": lambda: tf.transpose(ones(2, 2), [0, 0]),
    "pad": lambda: tf.pad(ones(2), [[-1, 0]]),
    "mirror": lambda: tf.pad(ones(2), [[2, 0]], "REFLECT"),
    "negative size": lambda: tf.fill([-1], 1.0),
    "huge size": lambda: tf.fill(tf.constant([2**40, 2**40]), 1.0),
    "variable": lambda: tf.Variable([1.0]).assign_add([1.0, 2.0]),
    "division": lambda: tf.constant([1], tf.int64) // 0,
    "top_k": lambda: tf.math.top_k(ones(2), 3),
}


@pytest.mark.usefixtures("strict_placement")
@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_raises_and_leaves_the_device_usable(name):
    with tf.device("GPU"):
        with pytest.raises(tf.errors.InvalidArgumentError):
            BAD_INPUT[name]()
        assert tf.gather([1.0, 2.0], [1]).numpy() == 2


def test_a_variable_without_a_value_raises():
    handle = raw.VarHandleOp(dtype=tf.float32, shape=[1], shared_name="never_assigned")
    for use in (
        lambda: raw.AssignAddVariableOp(resource=handle, value=[1.0]),
        lambda: raw.ResourceGather(resource=handle, indices=[0], dtype=tf.float32),
    ):
        with pytest.raises(
            (tf.errors.FailedPreconditionError, tf.errors.NotFoundError, tf.errors.InternalError)
        ):
            use()


def test_running_out_of_memory_raises():
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.ones([1 << 40])
    assert tf.reduce_sum(tf.ones([10])) == 10


def test_without_a_driver_tensorflow_goes_on():
    code = """
import tensorflow as tf
print(tf.config.list_physical_devices("GPU"), float(tf.function(tf.exp)(0.0)))
"""
    result = run_python(code, REKINDLE_DRIVER="metal" if sys.platform == "linux" else "cuda")
    assert result.stdout == "[] 1.0\n"
    (line,) = (line for line in result.stderr.splitlines() if "ekindle" in line)
    assert line.startswith("tensorflow-rekindle is off: Rekindle found no GPU")


@pytest.mark.parametrize(
    ("version", "is_gpu_build", "plugins", "words"),
    [
        ("2.19.1", False, [], "2.19.1 is not supported. Install"),
        ("2.12.1", False, [], "2.12.1 is not supported. Install"),
        ("2.16.2", True, [], "install tensorflow-cpu"),
        ("2.16.2", False, ["libmetal_plugin.dylib"], "tensorflow-metal"),
    ],
)
def test_an_objection_names_the_cause_and_the_remedy(version, is_gpu_build, plugins, words):
    assert words in _attach.objection(version, is_gpu_build, plugins)


def test_random_numbers_are_clean_under_oclgrind(tmp_path):
    oclgrind = next(Path("/usr/lib").glob("**/liboclgrind-rt-icd.so"), None) or pytest.skip("needs Oclgrind")
    (tmp_path / "oclgrind.icd").write_text(f"{oclgrind}\n")
    code = """
import tensorflow as tf
print(tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0]))
for draw in (tf.random.uniform, tf.random.normal, tf.random.truncated_normal):
    draw([7]).numpy(), draw([3], dtype=tf.float64).numpy()
"""
    variables = {"OCL_ICD_VENDORS": str(tmp_path), "OCLGRIND_LOG": str(tmp_path / "log")}
    variables["OCLGRIND_BUILD_OPTIONS"] = "-Dalways_inline=noinline"
    assert (
        "Oclgrind"
        in run_python(code, REKINDLE_DRIVER="opencl", REKINDLE_EXACT_BUFFERS="1", **variables).stdout
    )
    assert (tmp_path / "log").read_text() == ""


def test_no_default_kernel_for_variables_is_left_to_read_device_memory():
    """TensorFlow's default kernels for these run on the CPU, whatever the device."""
    for name in (
        "AssignVariableOp",
        "AssignAddVariableOp",
        "AssignSubVariableOp",
        "ResourceGather",
        "ResourceScatterUpdate",
    ):
        types = {"DEFAULT": set(), "GPU": set(), "CPU": set()}
        for kernel in kernels.get_registered_kernels_for_op(name).kernel:
            allowed = (c.allowed_values.list.type for c in kernel.constraint if c.name == "dtype")
            types.setdefault(kernel.device_type, set()).update(map(tf.as_dtype, itertools.chain(*allowed)))
        # TensorFlow keeps int32 variables on the CPU, and computes nothing in 2 or 4 bits.
        left = {
            t for t in types["DEFAULT"] - types["GPU"] - {tf.int32} if not t.name.endswith(("int2", "int4"))
        }
        assert types["GPU"] and not [
            t for t in left if t.is_floating or t.is_integer or t.is_complex or t.is_bool
        ]


def test_without_float64_its_arithmetic_runs_on_the_cpu_and_its_variables_say_so():
    code = """
import numpy as np, pytest, tensorflow as tf
assert "CPU" in tf.sqrt(np.ones(2)).device and "GPU" in tf.sqrt(tf.ones(2)).device
variable = tf.Variable(np.ones(2))
with pytest.raises(tf.errors.UnimplementedError, match="no double precision"):
    variable.assign_add(np.ones(2))
"""
    run_python(code, REKINDLE_PROFILE="metal2")


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "function"])
def test_loops_and_tensor_arrays_match_the_cpu(wrap):
    def program(rows):
        array = tf.TensorArray(tf.float32, 4, element_shape=[3], clear_after_read=False).unstack(rows)
        total = tf.scan(lambda a, b: tf.tanh(a) * b, rows)
        chosen = tf.cond(tf.reduce_sum(rows) > 0, lambda: array.gather([2, 0]), lambda: rows[:2])
        parts = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(rows, [1, 3])
        return tf.concat([total, chosen, tf.map_fn(tf.square, rows), parts.read(1), parts.concat()], 0)

    def run(device):
        with tf.device(device), tf.GradientTape() as tape:
            rows = tf.reshape(tf.range(12.0) / 7, [4, 3])
            tape.watch(rows)
            result = wrap(program)(rows)
            return np.concatenate([result, tape.gradient(tf.sin(result), rows)])

    np.testing.assert_allclose(run("GPU"), run("CPU"), rtol=1e-5, atol=1e-5)


def test_callbacks_for_lists_and_variables_leave_no_memory_behind():
    def use():
        variable = tf.Variable(tf.ones([4, 1000]))
        held = variable.read_value()
        variable.assign_add(held)
        items = raw.TensorListFromTensor(tensor=held, element_shape=[1000])
        raw.AddN(inputs=[items, raw.ZerosLike(x=items)])

    def memory_after_use():
        use()
        gc.collect()
        return tf.config.experimental.get_memory_info("GPU:0")["current"]

    assert memory_after_use() == memory_after_use()
