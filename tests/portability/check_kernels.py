"""Compiles dumped kernels for the oldest targets: NVRTC 10.1, and Metal 2.0 through clang.

Run the tests with REKINDLE_DUMP_DIR set, then give this script that folder.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import groupby, islice
from pathlib import Path

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "src"
METAL_SLOTS = 31
LATER_ARCHITECTURES = [37, 50, 52, 60, 61, 70]
ONE_IN = 48  # kernels, for each of those, unless all are asked for
BARE_POINTER = re.compile(r"(?:[(,;{]|^)[ \t]*(?:const )?[A-Za-z_]\w*\*(?: const)? \w+ *[,)=;]", re.M)


@cache
def expanded(path):
    return re.sub(
        r'^#include "(.*)"', lambda match: expanded(match[1]), (SOURCES / path).read_text(), flags=re.M
    )


def is_for_cpu(text):
    """A GPU never gets a group of one thread, and NVRTC is very slow to unroll and optimise one."""
    return "#define GROUP_SIZE 1\n" in text


def with_prelude(driver, text, *, fp64, subgroup):
    is_cpu = is_for_cpu(text)
    device = (
        f"#define HAS_FP64 {int(fp64)}\n#define SUBGROUP_WIDTH {subgroup}\n#define IS_CPU {int(is_cpu)}\n"
    )
    return device + expanded(f"driver/{driver}/prelude.kernel") + text


@cache
def nvrtc(path):
    library = ctypes.CDLL(str(path))
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    assert (major.value, minor.value) == (10, 1), f"{path} is not NVRTC 10.1"
    return library


def cuda_errors(text, nvrtc_path, architecture=35):
    library, program, size = nvrtc(nvrtc_path), ctypes.c_void_p(), ctypes.c_size_t()
    source = with_prelude("cuda", text, fp64=True, subgroup=32).encode()
    assert library.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel", 0, None, None) == 0
    options = [
        b"-arch=compute_%d" % architecture,
        b"-std=c++14",
        b"-w",
        *([b"-G"] if is_for_cpu(text) else []),
    ]
    status = library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    library.nvrtcGetProgramLog(program, log)
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return f"NVRTC error {status} for compute_{architecture}: {log.value.decode()}" if status else ""


def metal_errors(text):
    if re.search(r"^#define (\w+_is_double|WIDE_INDEX) 1$", text, re.M):
        return ""  # the runtime refuses these on such a device
    if re.search(r"^#define BUFFERS.*", text, re.M)[0].count("BUFFER(") + 2 > METAL_SLOTS:
        return f"Metal: the kernel needs more than {METAL_SLOTS} buffer slots"
    command = [
        "clang",
        "-x",
        "c++",
        "-std=c++14",
        "-nostdinc",
        "-target",
        "arm64-apple-macos",
        "-fsyntax-only",
    ]
    command += [
        "-Wno-everything",
        "-Werror=double-promotion",
        "-ferror-limit=3",
        "-I",
        str(HERE.parent / "metal"),
        "-",
    ]
    if pointer := BARE_POINTER.search(text):
        return f"Metal: a pointer needs GLOBAL, LOCAL or THREAD: {pointer[0]}"
    source = with_prelude("metal", text, fp64=False, subgroup=0)
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    return f"Metal: {done.stderr}" if done.returncode else ""


def integer_errors(text):
    """Uses the prelude's 64-bit integer in each address space, which the stand-in for Metal erases."""
    spaces = {"thread": "__private", "threadgroup": "__local", "device": "__global", "constant": "__constant"}
    source = "".join(f"#define {ours} {theirs}\n" for ours, theirs in spaces.items())
    source += "#define DEVICE\n#define leading_zeros clz\n" + text[: text.index("typedef Integer64")]
    # Metal's members serve thread objects unless they say otherwise, and OpenCL's serve all.
    source = re.sub(r"(operator \w+\(\) const) {", r"\1 thread {", source)
    for space in spaces:
        casts = " + ".join(f"({kind})*a" for kind in ("bool", "int", "uint", "float"))
        source += f"float read_{space}(const {space} Integer64<true>* a) {{ return {casts}; }}\n"
    command = ["clang", "-x", "clcpp", "-cl-std=clc++2021", "-target", "spir64", "-fsyntax-only", "-w", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


def errors(path, nvrtc_path, every_architecture):
    text = path.read_text()
    draw = zlib.crc32(path.name.encode()) % ONE_IN
    later = LATER_ARCHITECTURES if every_architecture else LATER_ARCHITECTURES[draw : draw + 1]
    return "".join(cuda_errors(text, nvrtc_path, target) for target in [35, *later]) + metal_errors(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--nvrtc", type=Path, required=True, help="libnvrtc.so.10.1, with its builtins beside it"
    )
    parser.add_argument("--every-architecture", action="store_true", help="not only compute_35 and a slice")
    parser.add_argument("--variants", type=int, help="check at most so many variants of each kernel")
    arguments = parser.parse_args()
    folder = str(arguments.nvrtc.resolve().parent)
    if os.environ.get("LD_LIBRARY_PATH") != folder:  # NVRTC 10.1 finds its builtins no other way
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "LD_LIBRARY_PATH": folder})

    families = groupby(sorted(arguments.folder.glob("*.kernel")), lambda path: path.name.partition("-")[0])
    kernels = [path for _, variants in families for path in islice(variants, arguments.variants)]
    if not kernels:
        sys.exit(f"{arguments.folder} holds no kernels")
    # Each check must be able to fail.
    for size in (1, 64):
        header = f"#define GROUP_SIZE {size}\n"
        assert not cuda_errors(header, arguments.nvrtc)
        assert cuda_errors(header + "__device__ int broken() { return get_global_id(0); }", arguments.nvrtc)
    for forbidden in ("long", "double"):
        assert metal_errors(f"#define BUFFERS\n{forbidden} wide();")
    assert metal_errors("#define BUFFERS\nvoid fill(float* values);")
    assert not metal_errors("#define BUFFERS\nvoid fill(THREAD float* values);")
    assert metal_errors("#define BUFFERS\nfloat uniform(); float draw() { return uniform(); }")
    integers = expanded("driver/metal/int64.kernel")
    assert integer_errors(integers.replace("MEMBERS(device)", ""))
    assert not (report := integer_errors(integers)), report

    with ProcessPoolExecutor() as pool:
        check = partial(errors, nvrtc_path=arguments.nvrtc, every_architecture=arguments.every_architecture)
        reports = list(pool.map(check, kernels, chunksize=4))
    failed = [(path, report) for path, report in zip(kernels, reports, strict=True) if report]
    for path, report in failed[:8]:
        print(f"{path}\n{report[:1500]}")
    print(f"portability: {len(kernels) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
