"""Seeded random programs: broadcasts, views, reductions, products, joins, lookups, mutation, dtypes."""

import copy
import random

import torch
import torch.nn.functional as F

from support import sample, scattered

DTYPES = [torch.float32] * 4 + [torch.float16, torch.float64, torch.int64, torch.int8, torch.bool]
UNARY = ["-{}", "abs({})", "torch.relu({})", "{} * 3", "2 - {}", "{} > 1", "{}.clamp(-2, 3)", "{}.clone()"]
SMOOTH = ["{}.sin()", "torch.tanh({})", "F.gelu({})", "{} / 4", "({} / 99).softmax(-1)"]
BINARY = [
    "{} + {}",
    "{} - {}",
    "{} * {}",
    "torch.maximum({}, {})",
    "{} == {}",
    "torch.where({0} > 0, {0}, {1})",
]
MOVES = [
    "torch.cat([{}, {} * 2], -1)",
    "torch.cat([-{}, {}])",
    "{}.gather(-1, ({} > 0).long())",
    "{}[({} > 0).long().flatten()[:3] - 1]",
]
MUTATIONS = ["{}.add_({}.clone())", "{}.mul_({}.clamp(-1, 1))", "{}.copy_({}.clone())"]


class Program:
    """Grows line by line, and runs each line on the CPU to learn whether it is valid.

    Inputs hold small whole numbers, so that results are exact until a smooth function rounds them.
    """

    def __init__(self, seed, length):
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        shape = [self.random.choice([2, 3, 4, 8, 12]) for _ in range(self.random.randint(2, 4))]
        self.inputs = [self.new_input(shape, broadcast=number > 1) for number in range(4)]
        self.values = {f"x{number}": tensor for number, tensor in enumerate(copy.deepcopy(self.inputs))}
        self.lines = []
        while len(self.lines) < length:
            self.try_line()
        names = list(self.values)
        results = [self.random.choice(SMOOTH).format(f"{names[-1]}.float()")]
        results += self.random.sample(names[4:], min(3, len(names) - 4))
        self.source = "\n    ".join(
            ["def program(x0, x1, x2, x3):", *self.lines, f"return {', '.join(results)}"]
        )

    def function(self):
        names = {"torch": torch, "F": F}
        exec(self.source, names)
        return names["program"]

    def new_input(self, shape, broadcast):
        own = [1 if broadcast and self.random.random() < 0.5 else size for size in shape]
        tensor = (sample(*own, dtype=torch.int64) - 4).to(self.random.choice(DTYPES))
        return scattered(tensor) if self.random.random() < 0.2 else tensor

    def pick(self):
        names = list(self.values)
        return self.random.choice(names[-3:] if self.random.random() < 0.6 else names)

    def view(self, name):
        tensor = self.values[name]
        dim, other = (self.random.randrange(max(tensor.dim(), 1)) for _ in range(2))
        return name + self.random.choice(
            [
                f".transpose({dim}, {other})",
                f".flatten({dim})",
                f".unflatten({dim}, (2, -1))",
                f".unsqueeze({dim})",
                f".select({dim}, 1)",
                f".movedim({dim}, 0)[1:]",
                f".chunk(2, {dim})[1]",
                f".unfold({dim}, 2, 1)",
                f".reshape({list(tensor.shape[::-1])})",
                "[..., ::2]",
            ]
        )

    def reduction(self, name):
        rank = self.values[name].dim()
        dims = self.random.sample(range(rank), self.random.randint(min(rank, 1), rank))
        method = self.random.choice(["sum", "sum", "amax", "amin", "any"])
        return f"{name}.{method}({dims}, keepdim={self.random.random() < 0.7})"

    def expression(self):
        choose, first, second = self.random.choice, self.pick(), self.pick()
        return choose(
            [
                choose(UNARY).format(first),
                *[choose(BINARY).format(first, second)] * 3,
                *[self.view(first)] * 2,
                self.reduction(first),
                f"{first}.to({choose(DTYPES)})",
                choose([f"{first}.float() @ {second}.float().mT", f"{first}.flip(0)"]),
                choose(MOVES).format(first, second),
                choose(MUTATIONS).format(choose([first, choose(["x0", "x1"])]), second),
            ]
        )

    def overlaps(self, name):
        """Writing to a tensor whose elements share memory has no defined result."""
        tensor = self.values[name]
        places = torch.arange(tensor.untyped_storage().nbytes()).as_strided(tensor.shape, tensor.stride())
        return places.unique().numel() < tensor.numel()

    def try_line(self):
        expression = self.expression()
        if "_(" in expression and self.overlaps(expression.split(".")[0]):
            return
        try:
            result = eval(expression, {"torch": torch, "F": F, **self.values})
        except (RuntimeError, IndexError, NotImplementedError):
            return
        if "_(" not in expression and not (0 < result.numel() < 50_000 and result.double().abs().max() < 500):
            return
        name = f"v{len(self.lines)}"
        self.values[name] = result
        self.lines.append(f"{name} = {expression}")
