"""The parts of `make test-matrix` and `make test-full`."""

from __future__ import annotations

from dataclasses import replace

from part_results import Part

PROSE = ("*.md", "docs/*", ".github/*")
OF_TORCH = "src/torch/*", "tests/operators/*", "tests/torch/*"
OF_TENSORFLOW = "src/tensorflow/*", "python/tensorflow_rekindle/*", "tests/tensorflow/*"
OF_ONNX = "src/onnx/*", "python/onnxruntime_rekindle/*", "tests/onnx_runtime/*"
NOT_FOR_TORCH = (*PROSE, *OF_TENSORFLOW, *OF_ONNX)
NOT_FOR_TENSORFLOW = (*PROSE, *OF_TORCH, *OF_ONNX, "src/graph/*", "src/model/*")
NOT_FOR_ONNX = (*PROSE, *OF_TORCH, *OF_TENSORFLOW)

TORCH, TENSORFLOW = ".venv/bin/.ready", ".venv-tensorflow/bin/.ready"
ONNX, ONNX_HEADERS = ".venv-onnx/bin/.ready", ".tools/onnxruntime/.ready"
NVRTC = ".tools/cuda-10.1/.ready"
OLD_COMPILERS = ["nvrtc-11.8", "intel-opencl-icd", "mesa-opencl-icd", "libnvidia-tesla-470-ptxjitcompiler1"]
OTHER_TORCHES = ["2.2", "2.7", "conda"]
OTHER_TENSORFLOWS = ["2.7.4", "2.22.1"]
OTHER_ONNXRUNTIMES = ["1.23.0", "1.23.2", "1.26.0"]  # each lets a plugin do less than the next
MAC_PYTHONS = ["3.11", "3.12", "3.9", "3.10"]

EVERY_RUN = ["kernels", "old-cards", "onnx"]
# A build for another torch leaves CI no time for gcc.
TURNS = [
    ["torch-2.2"],
    ["tensorflow", "gcc"],
    ["mac", "gcc"],
    ["torch-2.7"],
    ["pretrained", "gcc"],
    [*(f"tensorflow-{release}" for release in OTHER_TENSORFLOWS), "onnx-releases", "gcc"],
]
# These take longer than CI has, or differ little from a part that it runs.
OUTSIDE_CI = ["applications", "install", "onnx-exported", "torch-conda"]
# Of `make test-full`: the folders whose small tests need parts of their own, and how many.
SHARDS = {"operators": 12, "compiler": 4, "export": 3, "runtime": 3, "metal": 4, "quantized": 1}


def part(name: str, *commands: str, needs: tuple[str, ...] = (), packages: tuple[str, ...] = ()) -> Part:
    return Part(name, commands, 0, (TORCH, *needs), ("build", "test", *packages), NOT_FOR_TORCH)


def on_other_torch(name: str, release: str, goal: str) -> Part:
    # Up to 2.6, torch has another ABI, so its build cannot take the core from ccache.
    build_type = "Release" if release in ("2.7", "conda") else "Quick"
    command = f"make TORCH={release} BUILD_TYPE={build_type} CPP_TESTS=OFF {goal}"
    return part(name, command, needs=(f".venv{release}/bin/.ready",))


def on_tensorflow(name: str, release: str, *commands: str) -> Part:
    needs = (TENSORFLOW, f".venv-tensorflow{release}/bin/.ready", NVRTC)
    return Part(name, commands, 0, needs, ("build", "test"), NOT_FOR_TENSORFLOW)


def on_onnx(name: str, environments: list[str], *commands: str) -> Part:
    needs = (ONNX, ONNX_HEADERS, *(f".venv-{it}/bin/.ready" for it in environments))
    return Part(name, commands, 0, needs, ("build", "test"), NOT_FOR_ONNX)


def on_other_onnxruntimes(name: str, options: str) -> Part:
    tests = f"tests/onnx_runtime {options}"
    commands = (f"make test-onnx ONNXRUNTIME={it} TESTS='{tests}'" for it in OTHER_ONNXRUNTIMES)
    return on_onnx(name, [f"onnx{it}" for it in OTHER_ONNXRUNTIMES], *commands)


def on_old_cards(name: str, goal: str) -> Part:
    needs = (NVRTC, *(f".tools/{tool}/.ready" for tool in OLD_COMPILERS))
    return part(name, f"make {goal}", needs=needs, packages=("hardware",))


def mac_wheels(name: str, python: str) -> Part:
    command = f"make wheel-macos MAC_PYTHONS={python} DIST=build/dist"
    needs = TENSORFLOW, ONNX_HEADERS, f".tools/macos/python{python}/.ready"
    return replace(part(name, command, needs=needs, packages=("macos",)), unread=PROSE)


def with_gcc() -> Part:
    needs = TENSORFLOW, ONNX_HEADERS, ".tools/gcc/.ready"
    return replace(part("gcc", "make test-gcc", needs=needs), unread=PROSE)


def with_applications() -> Part:
    needs = ".venv-applications/bin/.ready", ".tools/llama.cpp/.ready"
    return part("applications", "make test-applications", needs=needs, packages=("applications",))


def checking_kernels(name: str, folder: str, options: str) -> Part:
    command = f"make test-kernels KERNELS={folder} PORTABILITY='{options}'"
    return replace(part(name, command, needs=(NVRTC,)), kernels=folder)


def matrix(number: int) -> list[Part]:
    """A part that takes turns counts its own, so that what it thins out rotates through everything."""
    turn = number // len(TURNS)
    dump, few = "build/kernels-tensorflow", "tests/tensorflow/test_device.py tests/tensorflow/test_example.py"
    parts = [
        with_gcc(),
        checking_kernels("kernels", "build/kernels", "--variants 2"),
        on_old_cards("old-cards", "test-hardware HARDWARE='--variants 2 --cards 1' TESTS=--slice"),
        *(on_other_torch(f"torch-{release}", release, "test-release") for release in OTHER_TORCHES),
        part("install", "make test-install BUILD_TYPE=Quick", needs=(".venvconda/bin/.ready",)),
        on_tensorflow(
            "tensorflow",
            "",
            f"rm -rf {dump}",
            f"make test-tensorflow REKINDLE_DUMP_DIR=$PWD/{dump} TESTS='tests/tensorflow --slice'",
            f"make test-kernels KERNELS={dump} PORTABILITY='--variants 1'",
        ),
        *(
            on_tensorflow(f"tensorflow-{it}", it, f"make test-tensorflow TENSORFLOW={it} TESTS='{few}'")
            for it in OTHER_TENSORFLOWS
        ),
        on_onnx("onnx", ["mxnet"], "make test-onnx TESTS='tests/onnx_runtime --slice'"),
        on_other_onnxruntimes("onnx-releases", "--slice"),
        on_onnx("onnx-exported", ["mxnet", "exporters"], "make test-onnx EXPORTED=1"),
        mac_wheels("mac", MAC_PYTHONS[turn % len(MAC_PYTHONS)]),
        part("pretrained", "make test-large TESTS='--slice --models=pretrained -m \"large and weights\"'"),
        with_applications(),
    ]
    return [replace(each, slice=number if each.name in EVERY_RUN else turn) for each in parts]


def slice_of_matrix(number: int) -> list[Part]:
    return [each for each in matrix(number) if each.name in EVERY_RUN + TURNS[number % len(TURNS)]]


def split(whole: Part, count: int) -> list[Part]:
    """Each takes the place of SHARD in the commands."""
    return [
        replace(
            whole,
            name=f"{whole.name}-{shard}",
            commands=tuple(line.replace("SHARD", f"--shard={shard}/{count}") for line in whole.commands),
        )
        for shard in range(1, count + 1)
    ]


def full(number: int, dump: str) -> list[Part]:
    """The tests dump their kernels into that folder, and the last parts check those."""
    make, every_dtype = (
        f"make REKINDLE_DUMP_DIR=$PWD/{dump}",
        "SHARD --dtypes=all --opinfo-results=build/opinfo",
    )
    selections = {name: (f"tests/{name}", count) for name, count in SHARDS.items()}
    selections["other"] = " ".join(f"--ignore=tests/{name}" for name in SHARDS), 3
    parts = [part("cpp", "make test-cpp", needs=(NVRTC,))]
    for name, (tests, count) in selections.items():
        parts += split(part(name, f"{make} test-small TESTS='{tests} {every_dtype}'"), count)
    parts += split(part("large", f"{make} test-large TESTS='SHARD --models=pretrained'"), 4)
    parts += split(part("optimized", "make test-python TESTS='tests/operators/test_opinfo.py SHARD'"), 2)
    for release in ("2.2", "2.7"):
        parts += split(on_other_torch(f"torch-{release}-small", release, "test-small TESTS=SHARD"), 8)
        parts += split(on_other_torch(f"torch-{release}-large", release, "test-large TESTS=SHARD"), 2)
    for release in ("", *OTHER_TENSORFLOWS):
        name = "-".join(filter(None, ["tensorflow", release, "all"]))
        tests = "SHARD" if release else "SHARD --dtypes=all"
        command = f"{make} test-tensorflow TENSORFLOW={release} TESTS='tests/tensorflow {tests}'"
        parts += split(on_tensorflow(name, release, command), 1 if release else 3)
    parts += [on_onnx("onnx-all", ["mxnet", "exporters"], f"{make} test-onnx EXPORTED=1")]
    parts += [on_other_onnxruntimes("onnx-releases-all", "")]
    parts += [with_gcc(), on_old_cards("old-drivers", "test-drivers")]
    for card in ("gen9", "gfx803", "gfx900", "sm_30", "sm_35", "sm_61", "sm_70"):
        parts += [on_old_cards(f"card-{card}", f"test-cards HARDWARE='--opinfo 12 --targets {card}'")]
    parts += [mac_wheels(f"mac-{python}", python) for python in MAC_PYTHONS]
    parts += split(checking_kernels("kernels", dump, "--every-architecture SHARD"), 16)
    return [replace(each, slice=number) for each in parts]
