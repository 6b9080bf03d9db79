"""A program written for CUDA. as_cuda() is for good, so test_as_cuda.py gives it a process of its own.

It prints each check's failure, or null, as JSON.
"""

import contextlib
import copy
import importlib.util
import io
import json
import os
import pickle
import tempfile
import threading
import traceback
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import torch
from torch import zeros as imported_early

import rekindle

BUILT_FOR = torch.version.cuda
MADE_EARLY = torch.device("cuda:0")
KNOWN_EARLY = {torch.zeros, torch.Tensor.to}
rekindle.as_cuda()
rekindle.as_cuda()
OPENED_A_DRIVER = torch.gpu.is_initialized()


def check_no_driver_is_opened_before_use():
    assert not OPENED_A_DRIVER


def check_the_classic_three_lines():
    assert torch.cuda.is_available() is True
    assert torch.randn(20).cuda().is_cuda is True
    assert torch.backends.cudnn.enabled is True
    assert not torch.ones(1).is_cuda


def check_every_spelling_reaches_the_device():
    host = torch.ones(2)
    for name in ("cuda", "cuda:0", "mps", 0, torch.device("cuda"), torch.device("cuda", 0), MADE_EARLY):
        made = [
            imported_early(2, device=name),
            torch.tensor([1.0], device=name),
            torch.as_tensor([1.0], device=name),
            torch.asarray([1.0], device=name),
            torch.arange(2.0, device=name),
            torch.fft.rfftfreq(2, device=name),
            torch.ones_like(host, device=name),
            host.new_ones(2, device=name),
            host.new_tensor([1], device=name),
            host.to(name),
            host.to(device=name),
            host.to(*(name, torch.float32)),
            host.cuda(name),
            torch.nn.Identity().to(name)(host.cuda()),
            torch.nn.BatchNorm1d(2).to(name).weight,
            torch.nn.BatchNorm1d(2, device=name).weight,
            torch.UntypedStorage(4, device=name),
        ]
        assert [str(each.device) for each in made] == ["cuda:0"] * len(made)
    with torch.device("cuda"):
        assert torch.empty(1).is_gpu
    assert torch.nn.BatchNorm1d(2).cuda().running_mean.is_gpu


def check_built_ins_stay_in_the_tables_that_held_them():
    assert {torch.zeros, torch.Tensor.to} == KNOWN_EARLY and torch.zeros is imported_early


def check_bad_devices_still_raise():
    for call in (
        lambda: torch.device("cudax"),
        lambda: torch.device("cuda:x"),
        lambda: torch.ones(1).cuda("cpu"),
    ):
        with pytest.raises(RuntimeError):
            call()
    with pytest.raises(RuntimeError, match="gpu:7"):
        torch.ones(1, device="cuda:7")


def check_a_cuda_device_compares_both_ways():
    device, tensor = torch.device("cuda:0"), torch.ones(1).cuda()
    assert tensor.device == device and hash(tensor.device) == hash(device)
    assert device.type == "cuda" and device.type == tensor.device.type and device.type != "cpu"
    assert torch.device(device).type == torch.device(device.type, 0).type == torch.device(0).type == "cuda"
    assert tensor.device.type == "gpu" and tensor.device.type == "cuda"
    assert tensor.to(device) is tensor and tensor.cuda() is tensor
    assert pickle.loads(pickle.dumps(device)) == copy.deepcopy(device) == device


def names_of(device):
    return [
        device.type in {"cuda", "xpu"},
        {"cuda": 1}.get(device.type),
        device.type.startswith("cuda"),
        (device.type == "cuda", device.type != "cuda", device.type == "gpu", device.type == "cpu"),
        "gpu" == device.type and device.type in ("cpu", "cuda"),  # noqa: SIM300
        str(device),
        repr(device),
        f"{device} {device.type}",
    ]


NAMES = [
    True,
    1,
    True,
    (True, False, True, False),
    True,
    "cuda:0",
    "device(type='cuda', index=0)",
    "cuda:0 cuda",
]


def check_a_program_reads_cuda_from_every_device():
    tensor = torch.ones(1).cuda()
    sources = tensor, tensor.untyped_storage(), torch.cuda.current_stream(), torch.Generator("cuda:0")
    for device in (torch.device("gpu:0"), *(each.device for each in sources)):
        assert names_of(device) == NAMES and device.__str__() == "cuda:0"
    assert repr(tensor) == "tensor([1.], device='cuda:0')" and str(tensor.cpu().device) == "cpu"


def check_torch_itself_reads_gpu():
    assert eval("str(device)", {"__name__": "torch.optim", "device": torch.device("cuda:0")}) == "gpu:0"


def check_compiled_code_reads_cuda():
    graphs, device = [], torch.device("cuda:0")

    @torch.compile(backend=lambda graph, inputs: graphs.append(graph) or graph, fullgraph=True)
    def function(x, kind):
        with torch.autocast(x.device.type, enabled=False):
            y = x + torch.ones(1, device=str(x.device)) + torch.ones(1, device=kind)
        return y, names_of(x.device), names_of(device), kind in {"cuda"}

    for _ in range(2):
        y, *seen = function(torch.ones(1).cuda(), device.type)
        assert y.tolist() == [3] and seen == [NAMES, NAMES, True]
    assert len(graphs) == 1


def check_a_stored_device_type_is_plain_text():
    import yaml

    settings, saved = {"device": torch.ones(1).cuda().device.type}, io.BytesIO()
    torch.save(settings, saved)
    loaded = torch.load(io.BytesIO(saved.getvalue()))["device"]
    assert (type(loaded), loaded) == (str, "cuda") and json.dumps(settings) == '{"device": "cuda"}'
    assert yaml.safe_dump(settings) == yaml.dump(settings) == "device: cuda\n"


def check_other_threads_agree():
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.ones(1, device="cuda")))
    thread.start()
    thread.join()
    assert made[0].is_gpu


def check_generators_and_seeds():
    def draw():
        return torch.randn(4, device="cuda", generator=torch.Generator("cuda").manual_seed(3)).tolist()

    assert draw() == draw()
    torch.cuda.manual_seed_all(3)
    state = torch.cuda.get_rng_state()
    assert torch.randn(4, device="cuda").tolist() == draw()
    torch.cuda.set_rng_state(state)
    with torch.random.fork_rng():
        torch.randn(4, device="cuda")
    assert torch.randn(4, device="cuda").tolist() == draw()
    assert torch.cuda.default_generators[0].initial_seed() == 3


def check_streams_events_and_memory():
    stream, start, end = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(enable_timing=True)
    before = torch.cuda.memory_allocated()
    with torch.cuda.device("cuda:0"), torch.cuda.stream(stream), torch.cuda.nvtx.range("work"):
        assert torch.cuda.current_stream() == stream
        start.record()
        pinned = (
            torch.ones(1000).pin_memory() if torch.__version__ < "2.5" else torch.ones(1000, pin_memory=True)
        )
        tensor = pinned.cuda(non_blocking=True)
        end.record()
    with torch.cuda.device_of(tensor):
        torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0
    assert torch.cuda.memory.memory_allocated(tensor.device) >= before + 4000
    assert "Allocated memory" in torch.cuda.memory_summary()
    torch.cuda.set_per_process_memory_fraction(0.0)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        torch.empty(1, device="cuda")
    torch.cuda.set_per_process_memory_fraction(1.0)


def check_what_libraries_see():
    assert torch.version.cuda == (BUILT_FOR or "11.8") and torch.backends.cuda.is_built()
    assert torch.backends.cudnn.is_available() and torch.backends.cudnn.version() >= 8000
    assert torch.cuda.get_device_name(0) == torch.gpu.get_device_name(0)
    assert torch.cuda.is_bf16_supported()
    assert not torch.cuda.can_device_access_peer(0, 0)
    assert not torch.backends.mps.is_available()
    assert importlib.util.find_spec("triton") is None
    is_shared = torch.gpu.get_device_properties().driver == "cuda"
    assert hasattr(torch.ones(1).cuda(), "__cuda_array_interface__") == is_shared


def check_extensions_that_compare_cuda_releases_load():
    if importlib.util.find_spec("torchvision"):
        from torchvision.ops import nms

        assert nms(torch.tensor([[0.0, 0, 1, 1]] * 2).cuda(), torch.arange(2.0).cuda(), 0.5).tolist() == [1]


def check_the_hubs_cuda_kernels_are_passed_over():
    if not importlib.util.find_spec("kernels"):
        return
    import kernels

    @kernels.use_kernel_forward_from_hub("Plain")
    class Plain(torch.nn.Linear):
        pass

    missing = kernels.LocalLayerRepository(Path("missing"), layer_name="Plain")
    model = Plain(1, 1, device="cuda")
    with kernels.use_kernel_mapping({"Plain": {"cuda": missing}}):
        for device in (None, "cuda", model.weight.device.type):
            kernels.kernelize(model, mode=kernels.Mode.INFERENCE, device=device)
    assert model(torch.zeros(1).cuda()) == model.bias


def check_comfyui_finds_its_card():
    device = torch.device(torch.cuda.current_device())
    stats, (free, total) = torch.cuda.memory_stats(device), torch.cuda.mem_get_info(device)
    assert stats["reserved_bytes.all.current"] >= stats["active_bytes.all.current"] and 0 < free <= total
    assert f"{device} : {torch.cuda.get_allocator_backend()}" == "cuda:0 : native"
    assert torch.version.cuda and not torch.version.hip and not hasattr(torch, "corex")
    assert 3 <= torch.cuda.get_device_properties(device).major <= 8  # or it multiplies in float8
    torch.cuda.empty_cache()
    torch.cuda.ipc_collect()


def check_comfyui_patches_offloaded_weights_on_a_side_stream():
    stream, weight, down, up = torch.cuda.Stream(device="cuda", priority=0), *torch.randn(3, 4, 4).half()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream) if torch.__version__ < "2.7" else stream:
        patched = torch.empty_like(weight, dtype=torch.float32, device="cuda")
        patched.copy_(weight, non_blocking=True)
        patched += torch.mm(up.to("cuda", torch.float32), down.to("cuda", torch.float32))
    torch.cuda.current_stream().wait_stream(stream)
    torch.testing.assert_close(patched.cpu(), weight + up.float() @ down.float())


def check_comfyui_gets_fused_attention():
    torch.backends.cuda.enable_math_sdp(True)
    torch.backends.cuda.enable_flash_sdp(True)
    torch.backends.cuda.enable_mem_efficient_sdp(True)
    order = contextlib.nullcontext()
    if torch.__version__ >= "2.6":
        from torch.nn.attention import SDPBackend, sdpa_kernel

        names = "CUDNN_ATTENTION", "FLASH_ATTENTION", "EFFICIENT_ATTENTION", "MATH"
        order = sdpa_kernel([getattr(SDPBackend, name) for name in names], set_priority=True)
    attend, x = torch.nn.functional.scaled_dot_product_attention, torch.randn(1, 1, 1024, 8)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with order, torch.inference_mode():
        result = attend(*[x.cuda()] * 3, attn_mask=None, dropout_p=0.0, is_causal=False)
    assert torch.cuda.max_memory_allocated() - before < 1024 * 1024 * 4  # the scores would take that
    torch.testing.assert_close(result.cpu(), attend(x, x, x), rtol=1e-4, atol=1e-4)


def check_cuda_visible_devices_can_hide_everything():
    for value in ("", "-1"):
        with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=value):
            assert not torch.cuda.is_available() and torch.cuda.device_count() == 0


EXTENSION = torch.library.Library("extension", "DEF")  # torch 2.6 cannot compile once an operator has gone


def check_real_cuda_fails_by_name():
    EXTENSION.define("fast(Tensor x) -> Tensor")
    EXTENSION.impl("fast", lambda x: x, "CUDA")
    with pytest.raises(NotImplementedError, match="extension::fast"):
        torch.ops.extension.fast(torch.ones(1).cuda())
    raw_stream = torch._C._cuda_getCurrentRawStream  # bitsandbytes takes it as it is imported
    with pytest.raises(NotImplementedError, match="real CUDA"):
        raw_stream(0)


def check_old_tensor_types():
    tensor = torch.cuda.FloatTensor([1, 2])
    assert tensor.is_gpu and tensor.tolist() == [1.0, 2.0] and tensor.type() == "torch.cuda.FloatTensor"
    assert torch.cuda.LongTensor(2, 3).shape == (2, 3) and torch.cuda.FloatTensor().shape == (0,)
    assert isinstance(tensor, torch.cuda.FloatTensor) and not isinstance(tensor.cpu(), torch.cuda.FloatTensor)
    for kind in (torch.cuda.HalfTensor, "torch.cuda.HalfTensor"):
        assert isinstance(torch.ones(1).type(kind), torch.cuda.HalfTensor)
    assert tensor.type(torch.FloatTensor).is_cpu and tensor.new(3).is_gpu
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    made = torch.ones(1)
    torch.set_default_tensor_type(torch.FloatTensor)
    assert made.is_gpu and torch.ones(1).is_cpu


def check_autocast_and_scaler():
    custom_fwd = (
        torch.cuda.amp.custom_fwd
        if torch.__version__ < "2.4"
        else partial(torch.amp.custom_fwd, device_type="cuda")
    )

    class InFloat(torch.autograd.Function):
        @staticmethod
        @custom_fwd(cast_inputs=torch.float32)
        def forward(context, x):
            return x @ x

    weight = torch.eye(2).cuda().requires_grad_()
    for context in (torch.autocast("cuda"), torch.cuda.amp.autocast(), torch.autocast(weight.device.type)):
        with context:
            assert torch.is_autocast_enabled() and (
                torch.__version__ < "2.4" or torch.is_autocast_enabled("cuda")
            )
            product = weight @ weight
            assert (product.dtype, InFloat.apply(product).dtype) == (torch.float16, torch.float32)
            with torch.autocast("cuda", enabled=False):
                assert (weight @ weight).dtype == torch.float32
        assert (weight @ weight).dtype == torch.float32
    scaler, optimizer = torch.cuda.amp.GradScaler(init_scale=4), torch.optim.SGD([weight], lr=0.5)
    scaler.scale(weight.sum()).backward()
    scaler.step(optimizer)
    scaler.update(torch.tensor(8.0).cuda())
    assert weight.tolist() == [[0.5, -0.5], [-0.5, 0.5]] and scaler.get_scale() == 8


def check_checkpoints_name_cuda():
    saved, locations = io.BytesIO(), []
    torch.save(torch.tensor([1.0, 2.0]).cuda(), saved)
    for location, lands in ((None, "gpu"), ("cuda", "gpu"), ("mps", "gpu"), ({"cuda:0": "cpu"}, "cpu")):
        loaded = torch.load(io.BytesIO(saved.getvalue()), map_location=location)
        assert loaded.device.type == lands and loaded.tolist() == [1, 2]
    torch.load(io.BytesIO(saved.getvalue()), map_location=lambda _, location: locations.append(location))
    assert locations == ["cuda:0"]
    assert torch.load(io.BytesIO(saved.getvalue()), map_location=lambda storage, _: storage.cuda(0)).is_gpu


def check_safetensors_loads_onto_cuda():
    from safetensors.torch import load_file, save_file

    with tempfile.TemporaryDirectory() as folder:
        save_file({"x": torch.ones(2).cuda()}, f"{folder}/file")
        assert all(load_file(f"{folder}/file", device)["x"].is_gpu for device in ("cuda", "cuda:0", 0))


def check_the_profiler_times_kernels():
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profiler:
        torch.ones(2).cuda().neg()
    table = profiler.key_averages().table(sort_by="self_cuda_time_total")
    assert ("aten::neg" if torch.__version__ < "2.7" else "rekindle_neg") in table


def check_recurrent_layers_do_not_ask_for_cudnn():
    layer, x = torch.nn.LSTM(2, 2), torch.ones(3, 1, 2)
    expected = layer(x)[0]
    layer.cuda().flatten_parameters()
    torch.testing.assert_close(layer(x.cuda())[0].cpu(), expected)


def check_data_parallel():
    layer, batch = torch.nn.Linear(2, 2), torch.ones(4, 2, requires_grad=True)
    expected = layer(batch)
    (gradient,) = torch.autograd.grad(expected.sum(), batch)
    actual = torch.nn.DataParallel(layer.cuda(), device_ids=[0])(batch)
    actual.sum().backward()
    torch.testing.assert_close((actual.cpu(), batch.grad), (expected, gradient))


def check_dynamo_traces_cuda_names():
    device = torch.device("cuda")

    @torch.compile(backend="eager", fullgraph=True)
    def function(x):
        with torch.autocast("cuda"):
            y = x + torch.ones(2, device="cuda") + torch.ones(2).cuda() + torch.ones(2).to(device)
        return y + 1 if x.is_cuda and device.type == "cuda" else y

    assert function(torch.zeros(2).cuda()).tolist() == [4, 4]


def check_a_compiled_model_trains():
    class Model(torch.nn.ModuleList):
        def forward(self, x):
            for layer in self:
                x = layer(x)
            return x

    model, x = Model([torch.nn.Linear(2, 2), torch.nn.Tanh()]), torch.ones(3, 2)
    expected = torch.autograd.grad(model(x).sum(), model[0].weight)
    loss = torch.compile(model.cuda(), fullgraph=True)(x.cuda()).sum()
    torch.testing.assert_close(torch.autograd.grad(loss, model[0].weight)[0].cpu(), expected[0])


def failure_of(check):
    try:
        check()
    except BaseException:  # pytest's failures are not Exceptions
        return traceback.format_exc()


print(
    json.dumps({name: failure_of(value) for name, value in dict(globals()).items() if name[:6] == "check_"})
)
