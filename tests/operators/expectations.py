"""Reads expected_failures.txt."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path


@cache
def patterns():
    reason, found = None, []
    for line in Path(__file__).with_name("expected_failures.txt").read_text().splitlines():
        if line.startswith(" "):
            found += [(pattern, reason) for pattern in line.split()]
        elif line and not line.startswith("#"):
            reason = line
    return found


def expected_failure(case):
    """Why ENTRY-DTYPE is known to fail, or None."""
    entry = case.rsplit("-", 1)[0]
    return next(
        (why for pattern, why in patterns() if fnmatchcase(case if "-" in pattern else entry, pattern)), None
    )
