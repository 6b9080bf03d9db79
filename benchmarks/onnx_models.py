"""One model in eager mode, from a model file and through ONNX Runtime."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torchvision
from workloads import Step, Target, Workload

Example = tuple[torch.nn.Module, tuple[torch.Tensor, ...]]
SESSION = """
import sys, time, numpy, onnxruntime, onnxruntime_rekindle
marks = [time.perf_counter()]
options = onnxruntime_rekindle.add_to(onnxruntime.SessionOptions())
marks.append(time.perf_counter())
session = onnxruntime.InferenceSession(sys.argv[1], options)
marks.append(time.perf_counter())
for run in range(10):
    session.run(None, {session.get_inputs()[0].name: numpy.ones((1, 3, 224, 224), "f")})
    marks.append(time.perf_counter())
memory = onnxruntime_rekindle.counters()
print(*numpy.diff(marks[:4]), memory["memory_reserved"] / 2**20, memory["max_memory_reserved"] / 2**20)
"""


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.bert = BertModel(BertConfig())

    def forward(self, words: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        pooled: torch.Tensor = self.bert(words, attention_mask=mask).pooler_output
        return pooled


def resnet(batch: int) -> Example:
    return torchvision.models.resnet50().eval(), (torch.randn(batch, 3, 224, 224),)


def bert(batch: int) -> Example:
    return Encoder().eval(), (
        torch.randint(1000, (batch, 128)),
        (torch.arange(128) < 120).repeat(batch, 1).long(),
    )


def write_onnx(example: Example, path: str) -> None:
    torch.onnx.export(*example, path, dynamo=True, verbose=False)


def through_onnx(example: Example, folder: str) -> Step:
    import onnxruntime

    import onnxruntime_rekindle

    write_onnx(example, f"{folder}/model.onnx")
    options = onnxruntime_rekindle.add_to(onnxruntime.SessionOptions())
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    feeds = {port.name: given.numpy() for port, given in zip(session.get_inputs(), example[1], strict=True)}
    return lambda: torch.from_numpy(session.run(None, feeds)[0])


def inference(make: Callable[[], Example], target: Target) -> Step:
    """The compile mode says the way. Only with none do the tensors stay on the device."""
    model, inputs = example = make()
    run: Callable[..., torch.Tensor]
    with tempfile.TemporaryDirectory() as folder:
        if target.compile_mode == "onnx":
            return through_onnx(example, folder)
        if target.compile_mode == "file":
            import rekindle

            rekindle.export(model, inputs, f"{folder}/model.rkm")
            run = rekindle.load(f"{folder}/model.rkm")
        else:
            run = torch.no_grad()(model.to(target.device))
    if target.compile_mode is None:
        return partial(run, *(given.to(target.device) for given in inputs))
    return lambda: run(*(given.to(target.device) for given in inputs)).cpu()


def session_costs(drivers: list[str]) -> dict[str, list[str]]:
    """For ResNet-50 in a fresh process, once its kernels are cached."""
    from onnxruntime_rekindle import convert

    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(resnet(1), path := f"{folder}/model.onnx")
        convert(path, f"{folder}/model.rkm")
        runner = Path(sys.modules["onnxruntime_rekindle"].__path__[0]).with_name("bin") / "rekindle-infer"
        described = subprocess.check_output([runner, f"{folder}/model.rkm", "--describe"], text=True)
        planned = sum(map(float, re.findall(r"([\d.]+) MiB", described)))
        for driver in drivers:
            variables = os.environ | {"REKINDLE_DRIVER": driver, "REKINDLE_VENDOR": "0"}
            *_, warm = (
                subprocess.check_output([sys.executable, "-c", SESSION, path], env=variables)
                for _ in range(3)
            )
            *seconds, held, most = map(float, warm.split())
            rows[driver] = [*(f"{it:.2f} s" for it in seconds), f"{planned:.0f}, {held:.0f}, {most:.0f}"]
    return rows


ONNX_MODELS: dict[str, Workload] = {
    f"{name}-onnx-{batch}": partial(inference, partial(make, batch))
    for name, make in (("resnet50", resnet), ("bert", bert))
    for batch in (1, 32)
}
