"""A YOLO11n with seeded weights."""

import torch
from torchvision.io import decode_image
from torchvision.transforms.functional import resize
from ultralytics import YOLO
from ultralytics.utils import ASSETS

SIZE = 128


def write_weights(folder):
    """Under the norms' first statistics the image would fade away, and every box would score alike."""
    torch.manual_seed(0)
    made = YOLO("yolo11n.yaml")
    for layer in made.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.ones_(layer.bias)  # nearly linear, or its depth would make the network chaotic
            torch.nn.init.constant_(layer.weight, 0.3)
    with torch.no_grad():
        for branch in made.model.model[-1].cv2:  # or each box would fill the image
            branch[-1].bias.copy_(-torch.arange(16.0).repeat(4))
        images = [
            resize(decode_image(ASSETS / f"{name}.jpg"), (SIZE, SIZE)) / 255 for name in ("bus", "zidane")
        ]
        made.model.train()(torch.stack(images + [image.flip(-1) for image in images]))
    made.save(folder / "seeded.pt")
    return folder / "seeded.pt"
