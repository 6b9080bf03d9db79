"""One step of each of many public models, with seeded weights, for survey.py to take apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

Program = Callable[[str], Callable[[], object]]  # takes a device


def step_of(model: torch.nn.Module, trains: bool, *arguments: Any, **named: Any) -> Callable[[], object]:
    def step() -> None:
        with torch.set_grad_enabled(trains):
            results = tree_leaves(model.train(trains)(*arguments, **named))
            losses = [it.float().square().mean() for it in results if getattr(it, "requires_grad", False)]
            if losses:
                torch.stack(losses).sum().backward()

    return step


def vision(name: str, *shapes: tuple[int, ...], trains: bool = True, **options: Any) -> Program:
    def prepare(device: str) -> Callable[[], object]:
        from torchvision.models import get_model

        model = get_model(name, **options).to(device)
        return step_of(model, trains, *(torch.rand(shape).to(device) for shape in shapes))

    return prepare


def transformer(
    kind: str, inputs: Mapping[str, tuple[int, ...]], dtype: torch.dtype | None = None, **settings: Any
) -> Program:
    """With a dtype it infers in that, and without one it trains in float32."""

    def prepare(device: str) -> Callable[[], object]:
        import transformers

        architecture = getattr(transformers, kind)
        model = architecture(architecture.config_class(**settings)).to(device, dtype)
        tensors = {
            name: torch.randint(5, 200, shape) if name.endswith("ids") else torch.randn(shape).to(dtype)
            for name, shape in inputs.items()
        }
        return step_of(model, dtype is None, **{name: it.to(device) for name, it in tensors.items()})

    return prepare


TEXT, PICTURES = {"input_ids": (8, 512)}, {"pixel_values": (8, 3, 512, 512)}
SHALLOW: dict[str, Any] = {"num_hidden_layers": 2}
NARROW = SHALLOW | {
    "hidden_size": 1024,
    "intermediate_size": 2816,
    "num_attention_heads": 8,
    "vocab_size": 32000,
}
PROGRAMS: dict[str, Program] = {
    "densenet": vision("densenet121", (32, 3, 224, 224)),
    "shufflenet": vision("shufflenet_v2_x1_0", (64, 3, 224, 224)),
    "mobilenet-v3": vision("mobilenet_v3_large", (64, 3, 224, 224)),
    "inception": vision("googlenet", (32, 3, 224, 224), init_weights=False),
    "swin-v2": vision("swin_v2_t", (16, 3, 256, 256)),
    "deeplab": vision("deeplabv3_mobilenet_v3_large", (8, 3, 512, 512), weights_backbone=None),
    "mask-rcnn": vision("maskrcnn_resnet50_fpn", (2, 3, 800, 800), trains=False, weights_backbone=None),
    "raft": vision("raft_small", (2, 3, 368, 496), (2, 3, 368, 496)),
    "video": vision("s3d", (2, 3, 16, 224, 224)),
    "segformer": transformer("SegformerForSemanticSegmentation", PICTURES, num_labels=150),
    "super-resolution": transformer(
        "Swin2SRForImageSuperResolution",
        {"pixel_values": (1, 3, 256, 256)},
        torch.float16,
        depths=[2],
        num_heads=[6],
    ),
    "wav2vec2": transformer("Wav2Vec2Model", {"input_values": (8, 80000)}, layerdrop=0.0, **SHALLOW),
    "vocoder": transformer("SpeechT5HifiGan", {"spectrogram": (4, 400, 80)}, torch.float32),
    "deberta": transformer(
        "DebertaModel", TEXT, relative_attention=True, pos_att_type=["c2p", "p2c"], **SHALLOW
    ),
    "t5": transformer("T5EncoderModel", TEXT, num_layers=2),
    "mixtral": transformer("MixtralForCausalLM", TEXT, torch.float16, **NARROW),
    "mamba": transformer("MambaModel", {"input_ids": (8, 128)}, torch.float32, **SHALLOW),
}
