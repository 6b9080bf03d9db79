"""Writes docs/operators.md from a folder of OpInfo results: write_doc.py RESULTS DOC SETUP."""

import json
import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

INTRODUCTION = """\
# Operators

PyTorch's own operator samples (OpInfo) run on the device against the CPU: as given and non-contiguous,
forward and backward, and the first three of each entry also in the `out=` and in-place forms. Of random and
uninitialised results, only shapes and dtypes are compared. Of factors that are not unique, only what the
input determines is compared.

The tolerances are those of `torch.testing.assert_close`, with each entry's own overrides, but 1e-9 for
float64. A result must be that close to the CPU's, or to the CPU's result in the next wider dtype. Where the
CPU itself misses that, and for the sums and ill-conditioned entries that `tests/operators/tolerances.py`
lists, it may instead have 8 times the CPU's error, or twice in a half type.

`make test` runs every entry in float32 and a
rotating share of the other dtypes, `make test-full` runs everything, and `make operators-doc` writes this
page from the last run.

## Numbers past a dtype's ends

An operator that takes a number gives the value that the CPU of the newest torch gives, or raises where that
raises, on every release. `tests/operators/test_scalars.py` finds these operators from their schemas.

| Case | Result |
|---|---|
| An integer bound of `clamp` or `hardtanh` that excludes nothing, as in `uint8.clamp(-1, 256)` | no bound |
| An integer bound that excludes everything, as in `uint8.clamp(min=256)` | an error |
| A fill, pad, bound or `alpha` that does not fit, as in `half.masked_fill(mask, -1e9)` | an error |
| An operand of arithmetic, a comparison or a search | cast to the promoted dtype, so an integer wraps |

## Differences from the CPU

| Case | Here |
|---|---|
| The statistics of `native_batch_norm` and `native_layer_norm` for half inputs | float32, as in torch.cuda |
| `mode` and `unique(dim=)` with NaN, which the CPU orders arbitrarily | NaN is last, and equals nothing |
| A number that is added to a half tensor | keeps float32's range and precision, as in torch.cuda |
| `zeta(inf, 2)`, which is NaN on the CPU | the limit, 0 |
| `fmod` with a quotient past the dtype's range, which is NaN on the CPU | the remainder |
| Tied extremes in `segment_reduce` | share a gradient of either sign; the CPU divides only a positive one |
| float8 tensors | have [few operators](quantized.md#float8) |
"""


def page(results, setup):
    total, passed, failures = Counter(), Counter(), defaultdict(list)
    for path in sorted(results.glob("*.json")):
        dtype = path.stem.rpartition("-")[2]
        total[dtype] += 1
        if (outcome := json.loads(path.read_text())) == "passed":
            passed[dtype] += 1
        else:
            failures[outcome].append(path.stem)
    yield INTRODUCTION
    yield f"## Results\n\nOn {setup}:\n"
    yield "| Dtype | Entries run | Passed |\n|---|---|---|"
    yield from (f"| {dtype} | {count} | {passed[dtype]} |" for dtype, count in total.most_common())
    yield "\n## Entries that fail"
    for reason, entries in failures.items():
        yield f"\n{textwrap.fill(reason, 110, max_lines=2)}\n"
        yield textwrap.fill(
            ", ".join(f"`{entry}`" for entry in entries), 110, break_on_hyphens=False, break_long_words=False
        )


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(page(Path(sys.argv[1]), sys.argv[3])) + "\n")
