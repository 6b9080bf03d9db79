"""Exports a Gluon ResNet and an LSTM with MXNet 1.9.1, each beside an input and MXNet's output for it.

usage: mxnet_to_onnx.py FOLDER
The weights are random. To export your own, call `load_parameters` in place of `initialize`.
"""

import sys
from pathlib import Path
from typing import Any, List, Optional  # noqa: UP035 (MXNet needs Python 3.8)

import mxnet as mx
import numpy as np


def export(network: Any, example: Any, sizes: List[Optional[int]], stem: Path) -> None:  # noqa: UP006
    """`sizes` has None for those that may vary."""
    network.initialize(mx.init.Xavier())
    network.hybridize()
    np.save(f"{stem}-input.npy", example.asnumpy())
    np.save(f"{stem}-output.npy", network(example).asnumpy())
    network.export(str(stem))
    saved = f"{stem}-symbol.json", f"{stem}-0000.params"
    mx.onnx.export_model(
        *saved, [example.shape], [np.float32], f"{stem}.onnx", dynamic=True, dynamic_input_shapes=[sizes]
    )


def main() -> None:
    folder = Path(sys.argv[1])
    mx.random.seed(0)
    images = mx.nd.random.normal(shape=(2, 3, 224, 224))
    export(mx.gluon.model_zoo.vision.resnet18_v1(), images, [None, 3, 224, 224], folder / "resnet")

    # MXNet's exporter takes a layer's input to be as wide as its state where there are two layers.
    tagger = mx.gluon.nn.HybridSequential()
    tagger.add(mx.gluon.rnn.LSTM(32, num_layers=2, input_size=32), mx.gluon.nn.Dense(10, flatten=False))
    export(tagger, mx.nd.random.normal(shape=(12, 3, 32)), [None, None, 32], folder / "lstm")


if __name__ == "__main__":
    main()
