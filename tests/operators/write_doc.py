"""Writes docs/operators.md from a folder of OpInfo results: write_doc.py RESULTS DOC."""

import json
import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from expectations import expected_failure

INTRODUCTION = """\
# Operators

PyTorch's own operator samples (OpInfo) run on the device against the CPU: as given and non-contiguous,
forward and backward, and the first three of each entry also in the `out=` and in-place forms. Of random and
uninitialised results, only shapes and dtypes are compared. `make test` runs every entry in float32 and a
seeded slice of the other dtypes, `make test-full` runs everything, and `make operators-doc` writes this
page from the last run.
"""


def page(results):
    total, passed, failures = Counter(), Counter(), defaultdict(list)
    for path in sorted(results.glob("*.json")):
        entry, dtype = path.stem.rsplit("-", 1)
        total[dtype] += 1
        if json.loads(path.read_text()) == "passed":
            passed[dtype] += 1
        else:
            failures[expected_failure(path.stem) or "Unexpected"].append(
                entry if dtype == "float32" else path.stem
            )
    yield INTRODUCTION
    yield "| Dtype | Entries run | Passed |\n|---|---|---|"
    yield from (f"| {dtype} | {count} | {passed[dtype]} |" for dtype, count in total.most_common())
    yield "\n## Entries that fail"
    for reason, entries in failures.items():
        yield f"\n{textwrap.fill(reason, 110)}\n"
        yield textwrap.fill(
            ", ".join(f"`{entry}`" for entry in entries), 110, break_on_hyphens=False, break_long_words=False
        )


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(page(Path(sys.argv[1]))) + "\n")
