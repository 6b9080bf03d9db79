"""Detects with a seeded YOLO11n, then trains and validates it, with ultralytics. usage: detect.py FOLDER"""

import json
import shutil
import sys
from pathlib import Path

import matplotlib
from seeded_yolo import SIZE, write_weights
from ultralytics import YOLO
from ultralytics.utils import ASSETS, USER_CONFIG_DIR

folder = Path(sys.argv[1])
LABELS = {
    "bus": ["5 0.5 0.45 0.97 0.48", "0 0.18 0.6 0.24 0.47", "0 0.91 0.59 0.17 0.45"],
    "zidane": ["0 0.74 0.52 0.31 0.93", "0 0.48 0.63 0.78 0.71"],
}


def write_data():
    for kind in ("images", "labels"):
        (folder / kind).mkdir()
    for name, lines in LABELS.items():
        shutil.copy(ASSETS / f"{name}.jpg", folder / "images")
        (folder / "labels" / f"{name}.txt").write_text("\n".join(lines))
    data = {"path": str(folder), "train": "images", "val": "images", "nc": 80}
    (folder / "data.yaml").write_text(json.dumps(data))
    # Or it would download a font.
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), USER_CONFIG_DIR / "Arial.ttf")
    return folder / "data.yaml"


weights, losses = write_weights(folder), []
boxes = YOLO(weights)(ASSETS / "bus.jpg", imgsz=SIZE, conf=1e-6, max_det=10)[0].boxes.data
model = YOLO(weights)
model.add_callback("on_train_batch_end", lambda trainer: losses.append(trainer.loss.item()))
quietly = {"project": folder, "plots": False, "workers": 0}
steps = {"epochs": 3, "batch": 2, "nbs": 2, "optimizer": "SGD", "lr0": 1e-4, "warmup_epochs": 0}
# The check of mixed precision downloads a model.
model.train(data=write_data(), imgsz=SIZE, amp=False, **steps, **quietly)
results = {"device": boxes.device.type, "trained_on": model.trainer.device.type}
print(json.dumps({**results, "boxes": boxes.tolist(), "losses": losses}))
