"""Calls every public name of torch.cuda and of its modules after as_cuda(), and prints each outcome."""

import contextlib
import inspect
import json
import os
import pkgutil
from importlib import import_module

import torch

import rekindle

rekindle.as_cuda()
cuda = torch.cuda
tensor = torch.ones(2, device="cuda")

# By the parameter's name. Any other required parameter gets None.
ARGUMENTS = {
    "debug_mode": "default",
    "device": 0,
    "fraction": 1.0,
    "msg": "text",
    "new_state": cuda.get_rng_state(),
    "new_states": cuda.get_rng_state_all(),
    "obj": tensor,
    "path": os.devnull,
    "peer_device": 0,
    "seed": 1,
    "stream": cuda.Stream(),
    "tensor": tensor,
    "tensors": [tensor],
    "inputs": [tensor],
}
CALLS = {
    **dict.fromkeys(("graph", "graphs.graph"), lambda f: f(cuda.CUDAGraph())),
    **dict.fromkeys(
        ("make_graphed_callables", "graphs.make_graphed_callables"), lambda f: f(torch.neg, (tensor,))
    ),
    "comm.broadcast": lambda f: f(tensor, [0]),
    "comm.broadcast_coalesced": lambda f: f([tensor], [0]),
    "comm.reduce_add_coalesced": lambda f: f([[tensor]]),
    "comm.scatter": lambda f: f(tensor, [0]),
}


def public_names():
    yield from ((name, getattr(cuda, name)) for name in cuda.__all__ if hasattr(cuda, name))
    for found in pkgutil.iter_modules(cuda.__path__):
        if not found.name.startswith("_"):
            module = import_module(f"torch.cuda.{found.name}")
            for name in getattr(module, "__all__", ()):
                yield f"{found.name}.{name}", getattr(module, name)


def call(name, function):
    if name in CALLS:
        return CALLS[name](function)
    if name.endswith(("Tensor", "Storage")):
        made = function([1, 0])
        assert made.is_cuda and len(made) == 2
        return made
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    return function(*(ARGUMENTS.get(parameter.name) for parameter in required))


def outcome(name, value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return "works"
    try:
        if isinstance(result := call(name, value), contextlib.AbstractContextManager):
            with result:
                pass
    except NotImplementedError as error:
        return "refused" if "Rekindle" in str(error) else repr(error)
    except Exception as error:
        return repr(error)
    return "works"


print(json.dumps({name: outcome(name, value) for name, value in public_names()}))
