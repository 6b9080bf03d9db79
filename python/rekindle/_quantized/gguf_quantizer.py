"""The loader of GGUF files for transformers that leaves their weights packed, whatever the architecture."""

from __future__ import annotations

import copy
from typing import Any

import gguf
import numpy as np
import torch
from transformers import modeling_gguf_pytorch_utils as by_architecture
from transformers.integrations.gguf.gguf_conversion_mapping import Dequantize
from transformers.quantizers.quantizer_gguf import GgufHfQuantizer

from .. import _C
from .tensor import PackedTensor

# BF16 is a dense dtype here.
_FORMATS = {it for it in gguf.GGMLQuantizationType if it.name in _C.packed_formats() and it.name != "BF16"}


def _packed(blocks: torch.Tensor, kind: int, dtype: torch.dtype, transposed: bool = False) -> PackedTensor:
    format = gguf.GGMLQuantizationType(kind)
    size, length = gguf.GGML_QUANT_SIZES[format]
    return PackedTensor(blocks, format.name, blocks.size(-1) // length * size, dtype, transposed)


class _Rows:
    """Transformers undoes llama.cpp's changes of layout on widened arrays. It gets the numbers of the rows
    instead, and the blocks then follow those."""

    def __init__(self, path: str, is_wide: bool) -> None:
        self._path, self._is_wide = path, is_wide
        self._tensors: list[Any] = []
        self._starts = [0]

    def numbered(self, tensor: Any) -> Any:
        *shape, _ = tensor.data.shape
        self._tensors.append(tensor)
        self._starts.append(self._starts[-1] + int(np.prod(shape)))
        numbers = np.arange(*self._starts[-2:], dtype=np.int32).reshape(*shape, 1)
        return np.broadcast_to(numbers, (*shape, int(tensor.shape[0]) if self._is_wide else 2))

    def _read(self, tensor: Any) -> Any:
        """Not through the reader's map, whose pages would stay in memory beside the copy."""
        blocks = np.fromfile(self._path, np.uint8, tensor.n_bytes, offset=tensor.data_offset)
        return blocks.reshape(-1, tensor.data.shape[-1])

    def weights(self, numbers: Any, dtype: torch.dtype) -> torch.Tensor:
        transposed = not np.array_equal(numbers[..., 0], numbers[..., -1])
        rows = numbers[..., 0, :] if transposed else numbers[..., 0]
        places = np.searchsorted(self._starts, rows, "right") - 1
        sources = {place: self._tensors[place] for place in np.unique(places)}
        kinds = {tensor.tensor_type for tensor in sources.values()}
        if len(sources) == 1:  # the largest tensors are among these, and are not copied
            ((place, tensor),) = sources.items()
            blocks, order = self._read(tensor), rows - self._starts[place]
            is_kept = np.array_equal(order.ravel(), np.arange(len(blocks)))
            blocks = blocks.reshape(*rows.shape, -1) if is_kept else blocks[order]
            return _packed(torch.from_numpy(blocks), tensor.tensor_type, dtype, transposed)
        result = None
        for place, tensor in sources.items():
            table = (
                self._read(tensor)
                if len(kinds) == 1
                else gguf.dequantize(self._read(tensor), tensor.tensor_type)
            )
            result = np.empty((*rows.shape, table.shape[1]), table.dtype) if result is None else result
            result[places == place] = table[rows[places == place] - self._starts[place]]
        if len(kinds) == 1:
            return _packed(torch.from_numpy(result), kinds.pop(), dtype, transposed)
        return torch.from_numpy(result).to(dtype)  # the gate and the up projection of experts may differ


def _read_packed(path: str, model: Any, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    reader = gguf.GGUFReader(path)
    architecture = by_architecture.read_field(reader, "general.architecture")[0]
    reader.fields.clear()  # the parsed vocabulary can be larger than the weights
    kind = by_architecture.TENSOR_PROCESSORS.get(architecture, by_architecture.TensorProcessor)
    processor = kind(config=model.config.to_dict())
    names = by_architecture.get_gguf_hf_weights_map(model, processor)
    rows = _Rows(path, is_wide=architecture == "bloom")  # whose processor names the width
    state: dict[str, Any] = {}
    stacks: dict[str, Any] = {}  # what a processor puts together by itself

    def finished(array: Any) -> torch.Tensor:
        return rows.weights(array, dtype) if array.dtype == np.int32 else torch.tensor(array, dtype=dtype)

    for tensor in reader.tensors:
        packs = tensor.tensor_type in _FORMATS and len(tensor.shape) > 1
        if "_exps." in tensor.name:  # those of a layer are joined, so all stay packed or none does
            layer = tensor.name.partition("ffn_")[0]
            joined = (f"{layer}ffn_gate_exps.weight", f"{layer}ffn_up_exps.weight")
            if tensor.name in joined:
                packs = all(it.tensor_type in _FORMATS for it in reader.tensors if it.name in joined)
        weights = rows.numbered(tensor) if packs else gguf.dequantize(tensor.data, tensor.tensor_type)
        result = processor.process(
            weights=weights, name=tensor.name, tensor_key_mapping=names, parsed_parameters={"tensors": stacks}
        )
        if result.name in names:
            state[names[result.name]] = finished(result.weights)
    return state | {name: finished(stack.numpy()) for name, stack in stacks.items()}


class _KeepPacked(Dequantize):  # type: ignore[misc]
    def convert(self, tensors: dict[str, Any], *arguments: Any, full_layer_name: str, **options: Any) -> Any:
        if (kind := self.ggml_types.get(full_layer_name)) not in _FORMATS:
            return super().convert(tensors, *arguments, full_layer_name=full_layer_name, **options)
        packed = {
            key: _packed(it[0] if isinstance(it, list) else it, kind, self.dtype)
            for key, it in tensors.items()
        }
        return {full_layer_name: packed.popitem()[1]} if len(packed) == 1 else packed


class PackingQuantizer(GgufHfQuantizer):  # type: ignore[misc]
    """Transformers reads a few architectures itself (`supported`), and the others through gguf."""

    packs = False
    sizes: dict[str, float]  # bytes for each weight, by parameter

    def update_device_map(self, device_map: Any) -> Any:
        places = device_map.values() if isinstance(device_map, dict) else [device_map]
        self.packs = not self.quantization_config.dequantize and {str(place) for place in places} != {"cpu"}
        self.sizes = {}
        if self.packs:  # to transformers, the weights are then dense ones
            self.quantization_config: Any = copy.copy(self.quantization_config)
            self.quantization_config.dequantize = True
        return super().update_device_map(device_map)

    def get_state_dict(self, checkpoint_file: str, model: Any) -> Any:
        if not self.packs:
            return super().get_state_dict(checkpoint_file, model)
        if self.supported:
            sizes = {
                name: gguf.GGML_QUANT_SIZES[kind] for name, kind in self.quantized.items() if kind in _FORMATS
            }
            self.sizes = {name: length / size for name, (size, length) in sizes.items()}
            return super().get_state_dict(checkpoint_file, model)
        state = _read_packed(checkpoint_file, model, self.dtype)
        self.sizes = {
            name: x.blocks.numel() / x.numel() for name, x in state.items() if isinstance(x, PackedTensor)
        }
        return state

    def update_weight_conversions(self, *arguments: Any) -> Any:
        conversions = super().update_weight_conversions(*arguments)
        for steps in (getattr(conversion, "operations", []) for conversion in conversions if self.packs):
            steps[:] = [
                _KeepPacked(it.ggml_types, it.dtype) if type(it) is Dequantize else it for it in steps
            ]
        return conversions

    def param_element_size(self, model: Any, param_name: str, param: torch.Tensor) -> Any:
        return self.sizes.get(param_name) or super().param_element_size(model, param_name, param)

    def _process_model_after_weight_loading(self, model: Any, **options: Any) -> Any:
        for parameter in model.parameters():
            if isinstance(parameter, PackedTensor):
                parameter.requires_grad_(False)
        return super()._process_model_after_weight_loading(model, **options)
