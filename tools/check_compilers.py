"""Compiles all C++ with a current GCC, without generating code.

Standard libraries differ in which headers include which, so each file is compiled alone, and the only
precompiled header is the adapter's own. The commands come from a build with the tests.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
Commands = dict[Path, list[str]]  # each source file's flags

# For the example, the fuzzer and the plugins, which the build's list does not hold.
PLAIN_FLAGS = ["-Wall", f"-I{ROOT}/include", f"-I{ROOT}/src", "-isystem", "/usr/include/stb"]
PLAIN_FLAGS += ['-DREKINDLE_VERSION=""']


def recorded(build: Path) -> Commands:
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    return {Path(entry["file"]): shlex.split(entry["command"].split(" -o ")[0])[1:] for entry in entries}


def outside_the_adapter(build: Path, headers: list[Path]) -> Commands:
    known = recorded(build)
    patterns = [
        f"{folder}/**/*.{suffix}" for folder in ("src", "tests", "examples") for suffix in ("cpp", "cc")
    ]
    sources = sorted(source for pattern in patterns for source in ROOT.glob(pattern))
    return {
        source: known.get(source, [*PLAIN_FLAGS, *(f"-isystem{folder}" for folder in headers)])
        for source in sources
        if not source.is_relative_to(ROOT / "src/torch")
    }


def of_the_adapter(build: Path, header: Path) -> tuple[list[str], Commands]:
    """The flags that precompile torch's headers as `header`, and the batches that use it."""
    commands = {source: flags for source, flags in recorded(build).items() if "-include" in flags}
    (stub,) = (source for source in commands if source.name == "cmake_pch.hxx.cxx")
    header.write_bytes(stub.with_suffix("").read_bytes())
    for flags in commands.values():
        flags[flags.index("-include") + 1] = str(header)
    return [*commands.pop(stub), "-c", str(stub), "-o", f"{header}.gch"], commands


def compiles(command: list[str]) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(shlex.join(command), done.stderr, sep="\n", file=sys.stderr)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gcc", help="the g++ to use")
    parser.add_argument("torch_build", type=Path)
    parser.add_argument("headers", type=Path, nargs="+", help="the folders of the other frameworks")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    # CMake leaves out a standard that is its compiler's default. A GCC from conda has its own system folder.
    gcc = [arguments.gcc, "-std=gnu++17", "-Werror", "-idirafter", "/usr/include"]
    sources = outside_the_adapter(arguments.torch_build, arguments.headers)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:

        def check(commands: Commands) -> list[bool]:
            lines = ([*gcc, *flags, "-fsyntax-only", str(source)] for source, flags in commands.items())
            return list(pool.map(compiles, lines))

        precompiling, batches = of_the_adapter(arguments.torch_build, Path(folder, "torch.h"))
        precompiled = pool.submit(compiles, gcc + precompiling)
        outcomes = [*check(sources), precompiled.result(), *check(batches)]
    if not all(outcomes):
        sys.exit(f"{outcomes.count(False)} of {len(outcomes)} compilations failed")
    print(f"GCC: {len(sources)} files and the adapter's {len(batches)} batches.")


if __name__ == "__main__":
    main()
