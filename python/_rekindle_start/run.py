"""The command `run`: runs a program, and every Python that it starts, with the hook beside this file."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

USAGE = """\
usage: {0} run SCRIPT [ARGUMENTS]
       {0} run -m MODULE [ARGUMENTS]
       {0} run COMMAND [ARGUMENTS]

Runs a program that was written for CUDA on Rekindle's device."""


def _search_path(first: object, variable: str) -> str:
    return os.pathsep.join(filter(None, (str(first), os.environ.get(variable))))


def _command(arguments: list[str]) -> list[str] | None:
    program, path = arguments[0], Path(arguments[0])
    if program.startswith("-") or (path.is_file() and path.suffix == ".py"):
        return [sys.executable, *arguments]
    # This environment's console scripts come first, even if it is not activated.
    if found := shutil.which(program, path=_search_path(Path(sys.executable).parent, "PATH")):
        return [found, *arguments[1:]]
    return [sys.executable, *arguments] if path.exists() else None


def main(arguments: list[str], launcher: str = "rekindle") -> int:
    """Becomes the program, which so keeps its signals and exit status. Returns only if it does not start."""
    if not arguments or arguments[0] in ("-h", "--help"):
        print(USAGE.format(launcher), file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    command = _command(arguments)
    if command is None:
        print(f"{launcher} run: no script or command is named {arguments[0]}", file=sys.stderr)
        return 127
    variables = {"PYTHONPATH": _search_path(Path(__file__).with_name("path"), "PYTHONPATH")}
    try:
        os.execve(command[0], command, os.environ | variables)
    except OSError as error:
        print(f"{launcher} run: cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 126
