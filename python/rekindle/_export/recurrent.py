"""torch.export unrolls a recurrent layer, which fixes its length. So it meets an operator of ours instead."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

_CELLS: dict[object, str] = {
    torch.lstm: "lstm",
    torch.gru: "gru",
    torch.rnn_tanh: "tanh",
    torch.rnn_relu: "relu",
}

# One direction of one layer. It is only traced, so it has no kernel.
torch.library.define(
    "rekindle::recurrent",
    "(Tensor input, Tensor hidden, Tensor input_weight, Tensor hidden_weight, Tensor? input_bias, "
    "Tensor? hidden_bias, Tensor? state, Tensor? projection, str cell, bool reverse) -> Tensor[]",
)


def _results(sequence: Tensor, hidden: Tensor, *rest: Any) -> list[Tensor]:
    output, state = sequence.new_empty(sequence.size(0), *hidden.shape), rest[4]
    return [output] if state is None else [output, state.new_empty(state.shape)]


torch.library.register_fake("rekindle::recurrent", _results)


def _network(
    cell: str,
    sequence: Tensor,
    first: Any,
    parameters: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    kind = sequence.device.type
    stays_wide = sequence.dtype == torch.float64 or (kind, cell) == ("cpu", "gru")  # as in a call
    if torch.is_autocast_enabled(kind) and not stays_wide:
        sequence, first, parameters = pytree.tree_map_only(
            Tensor, lambda x: x.to(torch.get_autocast_dtype(kind)), (sequence, first, parameters)
        )
    hiddens, states = first if cell == "lstm" else (first, None)
    directions = [False, True] if bidirectional else [False]
    count = len(parameters) // (layers * len(directions))
    sequence = sequence.transpose(0, 1) if batch_first else sequence
    lasts: list[list[Tensor]] = []
    for layer in range(layers):
        if layer > 0:
            sequence = torch.dropout(sequence, dropout, training)
        outputs = []
        for reverse in directions:
            place = len(lasts)
            own = parameters[place * count : (place + 1) * count]
            biases = own[2:4] if has_biases else (None, None)
            state, projection = None if states is None else states[place], own[-1] if count % 2 else None
            output, *last_state = torch.ops.rekindle.recurrent(
                sequence, hiddens[place], *own[:2], *biases, state, projection, cell, reverse
            )
            outputs.append(output)
            lasts.append([output[0 if reverse else -1], *last_state])
        sequence = torch.cat(outputs, 2) if bidirectional else outputs[0]
    return sequence.transpose(0, 1) if batch_first else sequence, *map(torch.stack, zip(*lasts))


class WholeRecurrentLayers(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        # The form for packed sequences has the parameters where this one has a flag.
        if func in _CELLS and not kwargs and isinstance(args[3], bool):
            return _network(_CELLS[func], *args)
        return func(*args, **(kwargs or {}))
