"""Calls of every operator that takes a number, made from the schemas, with numbers around a dtype's ends."""

import math
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import product

import torch

LEFT_OUT = {
    "Another device's own, or for sparse, nested or quantized tensors": """
        *cudnn* *miopen* *mkldnn* *mps* fbgemm* *sparse* sspaddmm native_norm *quantize_per_tensor quantized_*
        *_quantized *quantized_tensor choose_qparams* *padded_tensor _jagged* _triton* _scaled_addmm
        _add_relu _fused_dropout _masked_scale _philox* _fill_mem_eff*""",
    "Computes nothing on a device": "*assert_scalar *sym_constrain* result_type _test_*",
    "The number is a method's parameter, such as an epsilon or a rate, and never takes a tensor's dtype": """
        *batch_norm* *layer_norm *group_norm instance_norm *rms_norm *attention* _fused_sdp* _transformer*
        *upsample* gru lstm rnn_* _fused_ada* _fused_sgd _amp_* *fake_quant* *_obs_fq_* *dropout*
        linalg_lstsq linalg_matrix_rank linalg_pinv pinverse linalg_cond linalg_matrix_norm *cdist* *pdist*
        embedding_renorm *quantile cross_entropy_loss""",
    "Its arguments must agree with each other, and it only calls operators that are here": """
        gradient _pad_packed_sequence _segment_reduce_backward rrelu_with_noise_backward""",
    "The number is a count of steps, which would take for ever": "special_*_polynomial_*",
}

# These take a tensor of no dimensions from the host, as do the pointwise operators.
TAKE_HOST_VALUES = {"fill": "value", "masked_fill": "value", "index_fill": "value", "index_put": "values"}
TAKE_HOST_VALUES |= {"copy": "src", "_foreach_add": "other", "_foreach_mul": "other", "_foreach_div": "other"}
INTEGER_BOUNDS = {"random": ("from", "to"), "randint": ("low", "high"), "randint_like": ("low", "high")}
NUMBER_TYPES = {"number", "Optional[number]", "List[number]", "float", "Optional[float]"}


def family_of(schema):
    name = schema.name.removeprefix("aten::")
    return name if name.endswith("__") else name.removesuffix("_").removesuffix("_functional")


def overload_of(schema):
    return getattr(
        getattr(torch.ops.aten, schema.name.removeprefix("aten::")), schema.overload_name or "default"
    )


def number_arguments(schema):
    """The names of the arguments that can be a number, or a tensor that stands for one."""
    family = family_of(schema)
    names = [argument.name for argument in schema.arguments if str(argument.type) in NUMBER_TYPES]
    names += [
        argument.name for argument in schema.arguments if argument.name in INTEGER_BOUNDS.get(family, ())
    ]
    tensors = [
        a.name for a in schema.arguments if str(a.type) in ("Tensor", "Optional[Tensor]") and not a.is_out
    ]
    if len(tensors) > 1 and "backward" not in family and torch.Tag.pointwise in overload_of(schema).tags:
        return names + [name for name in tensors if name not in ("mask", "condition")][-2:]
    return names + [name for name in tensors if name == TAKE_HOST_VALUES.get(family)]


def find_families():
    families, patterns = defaultdict(list), " ".join(LEFT_OUT.values()).split()
    dispatched = set(torch._C._dispatch_get_all_op_names())  # the others are TorchScript's arithmetic
    for schema in torch._C._jit_get_all_schemas():
        name = ".".join(filter(None, [schema.name, schema.overload_name]))
        if not name.startswith("aten::") or name not in dispatched:
            continue
        is_left_out = any(fnmatchcase(family_of(schema), pattern) for pattern in patterns)
        # Named dimensions are gone from torch, and range.out_ crashes on the CPU.
        is_odd = (
            any(word in schema.overload_name for word in ("name", "Dimname", "dtype"))
            or name == "aten::range.out_"
        )
        if not is_left_out and not is_odd and number_arguments(schema):
            families[family_of(schema)].append(schema)
    return {family: sorted(families[family], key=str) for family in sorted(families)}


FAMILIES = find_families()


def ends_of(dtype):
    if dtype == torch.bool:
        return 0, 1
    limits = torch.finfo(dtype) if dtype.is_floating_point or dtype.is_complex else torch.iinfo(dtype)
    return limits.min, limits.max


def numbers_around(dtype):
    low, high = ends_of(dtype)
    numbers = [low, high, 2, -1, 2**63 - 1, -(2**63), math.inf, -math.inf, math.nan, 1e300, -1e300]
    if isinstance(high, float):
        return [*numbers, high * 1.0001, low * 1.0001, high * 1.1, low * 1.1, 70000, 0.1]
    past = [low - 1, high + 1, -high - 1, 2 * (high + 1) + 3, 2**32 + 2]
    numbers += [number for number in past if -(2**63) <= number < 2**63]
    return list({repr(n): n for n in [*numbers, high + 0.5, high + 1.0, low - 0.5, low - 1.0]}.values())


def values_in(dtype, shape, turn):
    """Small values and the dtype's ends. The CPU traps if it divides the lowest integer by -1."""
    low, high = ends_of(dtype)
    if dtype.is_floating_point:  # whether a step overflows float32 is a matter of the formula
        low, high = max(low, -65504.0), min(high, 65504.0)
    values = [1, 2, high, low + 1, 3, -3 if low else 4, 7, 100, 0.1 if isinstance(high, float) else 6]
    if dtype == torch.bool:
        values = [1, 1, 0]
    return torch.tensor(
        [values[(i + turn) % len(values)] for i in range(math.prod(shape))], dtype=dtype
    ).view(shape)


SHAPES = {"vec": (3,), "vec1": (3,), "vec2": (3,), "batch1": (1, 3, 3), "batch2": (1, 3, 3)}
ORDERED = ("boundaries", "sorted_sequence")
PLAIN = {"dim": 0, "steps": 3, "size": [3, 3], "pad": [1, 1], "reduce": "add", "window_length": 3, "n": 3}
PLAIN |= {"start": 0, "end": 3, "from": 0, "to": 1, "low": 0, "high": 1, "rounding_mode": "floor", "bins": 4}
PLAIN |= {"min_val": 1, "max_val": 6, "min": 1, "max": 6, "p": 1, "reduction": 0, "periodic": True}
SPECIAL = {
    ("addmv", "self"): lambda dtype: torch.ones(3, dtype=dtype),
    ("index_put", "values"): lambda dtype: torch.ones((), dtype=dtype),
    ("index_fill", "index"): lambda dtype: torch.tensor([0, 2]),
    ("index_add", "index"): lambda dtype: torch.tensor([0, 2, 1]),
    ("multi_margin_loss", "target"): lambda dtype: torch.tensor([0, 2, 1]),
    ("multi_margin_loss_backward", "target"): lambda dtype: torch.tensor([0, 2, 1]),
    ("multi_margin_loss_backward", "grad_output"): lambda dtype: torch.ones(3, dtype=dtype),
    ("cosine_embedding_loss", "target"): lambda dtype: torch.tensor([1, -1, 1]),
    ("segment_reduce", "lengths"): lambda dtype: torch.tensor([0, 3]),
    ("segment_reduce", "reduce"): lambda dtype: "max",
    ("_pad_enum", "mode"): lambda dtype: 3,
    ("geometric", "p"): lambda dtype: 0.5,
}


def plain_argument(family, argument, dtype, turn):
    """An ordinary value for an argument that is not the one being varied."""
    name, kind = argument.name, str(argument.type)
    if (family, name) in SPECIAL:
        return SPECIAL[family, name](dtype)
    if kind == "Tensor" or (kind == "Optional[Tensor]" and name in ("min", "max")):
        if name in ("mask", "condition"):
            return values_in(torch.bool, (3, 3), 0)
        if name == "index":
            return torch.tensor([[0, 2, 1]])
        if name in ORDERED:
            return values_in(dtype, (9,), 0).sort().values
        if "space" in family or (name == TAKE_HOST_VALUES.get(family) and family != "copy"):
            return torch.ones((), dtype=dtype)
        # Whether a sum overflows or cancels would depend on its order.
        if family in ("std_mean", "var_mean"):
            return torch.arange(9).to(dtype)
        if "mm" in family or family in ("addmv", "addr"):
            return torch.ones(SHAPES.get(name, (3, 3)), dtype=dtype)
        return values_in(dtype, (3, 3), turn)
    if kind == "List[Tensor]":
        return [values_in(dtype, (size,), turn) for size in (9, 4)]
    if kind == "List[Optional[Tensor]]":
        return [torch.tensor([0, 2, 1])]
    if name == "dtype" and not any(word in family for word in ("norm", "powsum")):
        return dtype
    if name == "device":
        return torch.device("cpu")
    if name in PLAIN and not (name == "dim" and argument.has_default_value()):
        return PLAIN[name]
    if argument.has_default_value():
        return argument.default_value
    return {"List[number]": [1, 1], "bool": False}.get(kind, 1)


class OnHost:
    """A tensor that stays on the host whatever the device of the call."""

    def __init__(self, number):
        self.tensor = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else torch.int64)


def as_argument(argument, number):
    kind = str(argument.type)
    if "Tensor" in kind:
        return OnHost(number)
    return [1, number] if kind == "List[number]" else number


def can_run(family, argument, number, dtype):
    """False for a call that has the wrong type, or that makes the CPU trap, hang or fill its memory."""
    if "int" in str(argument.type):
        return isinstance(number, int)
    if family in ("arange", "range") and argument.name != "step":
        return not 70000 < abs(number) < 2**62
    if family == "special_zeta":
        return not number < -1000
    if family == "smooth_l1_loss_backward":
        return dtype.is_floating_point
    return family != "lcm" or abs(number) < 2**31


def calls_of(family, dtype):
    """Yields an overload, the name of one argument, a number, and all arguments with that one set to it."""
    for schema in FAMILIES[family]:
        inputs = [argument for argument in schema.arguments if not argument.is_out]
        plain = {a.name: plain_argument(family, a, dtype, turn) for turn, a in enumerate(inputs)}
        varied = [
            a
            for a in inputs
            if a.name in number_arguments(schema) and not (a.alias_info and a.alias_info.is_write)
        ]
        for argument, number in product(varied, numbers_around(dtype)):
            if can_run(family, argument, number, dtype):
                yield (
                    overload_of(schema),
                    argument.name,
                    number,
                    {**plain, argument.name: as_argument(argument, number)},
                )


def outcome(overload, arguments, dtype, device):
    """The tensors that a call gives or writes, on the host, or its error."""

    def placed(value):
        if isinstance(value, list):
            return [placed(item) for item in value]
        if isinstance(value, OnHost):
            return value.tensor
        if isinstance(value, torch.Tensor):
            return value.to(device, copy=True)
        return torch.device(device) if isinstance(value, torch.device) else value

    schema = overload._schema
    given = {name: placed(value) for name, value in arguments.items()}
    for out in (argument for argument in schema.arguments if argument.is_out):
        outs = [torch.empty(0, dtype=dtype, device=device) for _ in range(2)]
        given[out.name] = outs if str(out.type) == "List[Tensor]" else outs[0]
    positional = [given.pop(argument.name) for argument in schema.arguments if not argument.kwarg_only]
    try:
        results = overload(*positional, **given)
        if results is None:
            results = given.get("out", positional[0])
        results = results if isinstance(results, (list, tuple)) else [results]
        results = [torch.as_tensor(result).cpu() for result in results]
    except RuntimeError as error:
        results = error
    try:
        torch.gpu.synchronize()  # or a kernel's fault would be the next call's
    except RuntimeError as error:
        return error
    return results
