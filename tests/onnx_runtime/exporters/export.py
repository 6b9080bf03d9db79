"""Exports a model with its makers' tool, beside its inputs. usage: export.py NAME FOLDER"""

import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from optimum.exporters.onnx import main_export
from torchvision.transforms.functional import resize
from ultralytics import YOLO
from ultralytics.utils import ASSETS

from applications.seeded_yolo import SIZE, write_weights


def photo(*sizes):
    return resize(torchvision.io.decode_image(ASSETS / "bus.jpg"), sizes)[None] / 255


def whisper(folder):
    main_export("openai/whisper-tiny", folder, "automatic-speech-recognition-with-past", do_validation=False)
    speech = folder / "speech.wav"
    subprocess.run(["flite", "-voice", "rms", "-t", "The old computer works well.", "-o", speech], check=True)
    with wave.open(str(speech)) as file:
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    return transformers.WhisperFeatureExtractor.from_pretrained(folder)(audio, sampling_rate=16000)


def detr(folder):
    main_export("facebook/detr-resnet-50", folder, "object-detection", do_validation=False)
    return {"pixel_values": (photo(320, 256) - 0.45) / 0.225}


def yolo(folder):
    path = YOLO(write_weights(folder)).export(
        format="onnx", imgsz=SIZE, dynamic=True, nms=True, conf=1e-6, max_det=20
    )
    Path(path).rename(folder / "model.onnx")
    return {"images": photo(SIZE, SIZE)}


def faster_rcnn(folder):
    torch.manual_seed(0)
    detection = torchvision.models.detection
    trunk = detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, trainable_layers=1
    )
    few = {"rpn_post_nms_top_n_test": 30, "box_detections_per_img": 10}
    model = detection.FasterRCNN(trunk, num_classes=3, min_size=128, max_size=160, **few).eval()
    names = {"input_names": ["images"], "dynamic_axes": {"images": {2: "height", 3: "width"}}}
    torch.onnx.export(model, (photo(128, 96),), folder / "model.onnx", opset_version=11, **names)
    return {"images": photo(128, 96)}


if __name__ == "__main__":
    target = Path(sys.argv[2])
    np.savez(target / "inputs.npz", **globals()[sys.argv[1]](target))
