"""Times Rekindle on each GPU driver beside torch.cuda, and prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import importlib.util
import itertools
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import first_steps
import ranks
import survey
import torch
from cliffs import HALVES, OPERATORS
from exported import EXPORTED
from irregular import IRREGULAR
from onnx_models import ONNX_MODELS, session_costs
from packed import FEW_INPUTS, MANY_INPUTS
from programs import PROGRAMS
from scientific import SCIENTIFIC
from sides import EVERY_WORKLOAD, Side
from sweep import SWEEP
from timing import Column, Figures, time_row
from workloads import FIRST_STEPS, LARGE, MODELS, WORKLOADS

TABLES = [
    "own",
    "first",
    "sweep",
    "libraries",
    "half",
    "scientific",
    "operators",
    "irregular",
    "programs",
    "compiled",
    "exported",
    "onnx",
    "packed",
    "ranks",
]
DRIVERS = {"cuda": "CUDA", "opencl": "OpenCL", "metal": "Metal"}
PRECISIONS = {"fp32": "float32", "tf32": "TF32", "bf16": "bfloat16 autocast"}
README_COLUMNS = {
    "resnet50": "ResNet-50 step",
    "mobilenet": "MobileNetV2 step",
    "gpt2": "GPT-2 step",
    "mnist": "MNIST step",
    "matmul": "4096² matmul",
}
Rows = dict[str, list[Figures]]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(heading: str, *titles: str) -> None:
    print(f"\n## {heading}\n")
    print_row(*titles)
    print(f"{'|---' * len(titles)}|")


def speeds(row: list[Figures]) -> list[float]:
    return [row[0].seconds / figures.seconds for figures in row[1:]]


def ratios(values: Iterable[float]) -> list[str]:
    return ["results differ" if math.isnan(value) else f"{value:.2f}×" for value in values]


def milliseconds(figures: Figures) -> str:
    return f"{figures.seconds * 1e3:.3g} ms" if figures.seconds < 1 else f"{figures.seconds * 1e3:.0f} ms"


@cache
def side(device: str, small: bool, **variables: str) -> Side:
    return Side(device, small, **variables)


@dataclass
class Report:
    """Each name of TABLES is a method."""

    drivers: list[str]
    peer: str
    small: bool
    only: list[str] | None
    old_nvrtc: Path | None
    agreed: bool = True

    def theirs(self) -> Column:
        return Column(f"torch.{self.peer}", side(self.peer, self.small))

    def ours(self, title: str, driver: str, libraries: bool = False, **variables: str) -> Column:
        variables |= {"REKINDLE_DRIVER": driver, "REKINDLE_VENDOR": str(int(libraries))}
        return Column(title, side("gpu", self.small, **variables))

    def each_driver(self) -> list[Column]:
        return [self.theirs(), *(self.ours(f"{DRIVERS[driver]} driver", driver) for driver in self.drivers)]

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def time(self, name: str, columns: list[Column]) -> list[Figures]:
        row = time_row(name, columns)
        self.agreed &= not any(map(math.isnan, speeds(row)))
        return row

    def table(self, heading: str, names: Iterable[str], columns: list[Column]) -> Rows:
        """Prints each column's speed over the first's."""
        rows: Rows = {}
        if chosen := self.chosen(names):
            titles = [column.title for column in columns]
            print_head(heading, "Workload", *titles, f"Peak MiB: {titles[0]}, Rekindle")
        for name in chosen:
            rows[name] = row = self.time(name, columns)
            peaks = f"{row[0].peak_mib:.0f}, {max(figures.peak_mib for figures in row[1:]):.0f}"
            print_row(f"`{name}`", milliseconds(row[0]), *ratios(speeds(row)), peaks)
        return rows

    def own(self) -> None:
        columns = self.each_driver()
        if self.old_nvrtc and "cuda" in self.drivers:
            old = {"REKINDLE_NVRTC": str(self.old_nvrtc), "REKINDLE_CUDA_ARCH": "35"}
            columns.append(self.ours("NVRTC 10.1, sm_35", "cuda", False, **old))
        rows = self.table("Rekindle's own kernels", WORKLOADS, columns)
        if names := [name for name in README_COLUMNS if name in rows]:
            print_head("For the README", "Driver", *(README_COLUMNS[name] for name in names))
            for place, driver in enumerate(self.drivers):
                print_row(DRIVERS[driver], *ratios(speeds(rows[name])[place] for name in names))

    def first(self) -> None:
        if names := self.chosen(FIRST_STEPS):
            print_head("With empty caches", "Workload", "Driver", "Cores", "First step", "Second step")
        for name, driver, cores in itertools.product(names, self.drivers, first_steps.core_counts()):
            steps = first_steps.seconds_of_steps(name, driver, cores, self.small)
            print_row(f"`{name}`", DRIVERS[driver], str(cores), *(f"{seconds:.1f} s" for seconds in steps))

    def programs(self) -> None:
        if not self.only:
            print("\n## The calls of real programs\n", flush=True)
            survey.compare(list(PROGRAMS), self.peer)

    def sweep(self) -> None:
        if rows := self.table("Odd shapes", SWEEP, self.each_driver()):
            columns = list(zip(*map(speeds, rows.values()), strict=True))
            print_row("geometric mean", "", *ratios(math.prod(it) ** (1 / len(it)) for it in columns), "")
            print_row("worst", "", *ratios(map(min, columns)), "")

    def libraries(self) -> None:
        if "cuda" not in self.drivers or not (names := self.chosen(LARGE)):
            return
        print_head("With cuBLAS and cuDNN", "Workload", *PRECISIONS.values())
        pair = self.theirs(), self.ours("", "cuda", libraries=True)
        for name in names:
            rows = (self.time(name, [replace(it, precision=each) for it in pair]) for each in PRECISIONS)
            print_row(f"`{name}`", *ratios(speeds(row)[0] for row in rows))

    def half(self) -> None:
        single = self.ours("float32", self.drivers[0], REKINDLE_PROFILE="kepler")
        # Another process, because a side holds one workload at a time.
        half = Column("float16", single.side.twin(), "fp16")
        self.table("Under REKINDLE_PROFILE=kepler", MODELS, [single, half])

    def scientific(self) -> None:
        self.table("Linear algebra, FFT and vision", SCIENTIFIC, self.each_driver())

    def operators(self) -> None:
        self.table("Other operators", OPERATORS, self.each_driver())
        halves = [replace(column, precision="fp16") for column in self.each_driver()]
        self.table("Half precision", HALVES, halves)

    def irregular(self) -> None:
        self.table("Sparse and jagged tensors, and graphs", IRREGULAR, self.each_driver())

    def exported(self) -> None:
        self.table("Model files", EXPORTED, self.each_driver())

    def onnx(self) -> None:
        if not self.chosen(ONNX_MODELS) or not importlib.util.find_spec("onnxruntime_rekindle"):
            return
        ours = self.each_driver()[1:]
        if "cuda" in self.drivers:
            ours.append(self.ours("With the libraries", "cuda", libraries=True))
        columns = [self.theirs(), Column("With transfers", self.theirs().side.twin(), compile_mode="eager")]
        for it in ours:
            columns.append(replace(it, title=f"{it.title}: file", compile_mode="file"))
            columns.append(Column("ONNX", it.side.twin(), compile_mode="onnx"))
        self.table("ONNX Runtime", ONNX_MODELS, columns)
        titles = "Opening the GPU", "Session", "First run", "MiB: weights and plan, held, peak"
        print_head("A session for ResNet-50", "Driver", *titles)
        for driver, cells in session_costs(self.drivers).items():
            print_row(DRIVERS[driver], *cells)

    def packed(self) -> None:
        ours = self.each_driver()[1:]
        if self.old_nvrtc and "cuda" in self.drivers:
            old = {"REKINDLE_NVRTC": str(self.old_nvrtc), "REKINDLE_CUDA_ARCH": "61"}
            ours.append(self.ours("sm_61", "cuda", False, **old))
        columns = [
            replace(self.theirs(), precision="fp16"),
            *(replace(it, precision="packed") for it in ours),
        ]
        self.table("Packed weights, over float16", FEW_INPUTS, columns)
        for column in columns[1:] if self.chosen(MANY_INPUTS) else []:
            dense = Column("Our float16", column.side.twin(), "fp16")
            self.table("Packed weights with many inputs", MANY_INPUTS, [dense, column])
        self.table(
            "Decoding, compiled",
            ["llama-7b"],
            [replace(it, compile_mode="reduce-overhead") for it in columns],
        )

    def compiled(self) -> None:
        modes = dict.fromkeys([*MODELS, "mnist"], "default") | {"resnet50-latency": "reduce-overhead"}
        if not (names := self.chosen(modes)):
            return
        columns = [replace(self.theirs(), title="Inductor")]
        if "cuda" in self.drivers:
            columns.append(self.ours("With the libraries", "cuda", libraries=True))
        first, *others = self.drivers
        columns += [self.ours("Own kernels", first), *(self.ours(f"On {DRIVERS[it]}", it) for it in others)]
        print_head("torch.compile", "Workload", *(column.title for column in columns))
        rows: Rows = {}
        for name in names:
            rows[name] = row = self.time(name, [replace(it, compile_mode=modes[name]) for it in columns])
            mode = "" if modes[name] == "default" else f', `mode="{modes[name]}"`'
            print_row(f"`{name}`{mode}", milliseconds(row[0]), *ratios(speeds(row)))
        titles = "First call: Inductor, Rekindle", "Rekindle's peak MiB: eager, compiled"
        print_head("First calls, with the caches as they were", "Workload", *titles)
        for name, (theirs, ours, *_) in rows.items():
            (eager,) = self.time(name, columns[1:2])
            calls = f"{theirs.first_seconds:.1f} s, {ours.first_seconds:.1f} s"
            print_row(f"`{name}`", calls, f"{eager.peak_mib:.0f}, {ours.peak_mib:.0f}")

    def ranks(self) -> None:
        if not self.only:
            ranks.print_table(self.drivers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drivers", nargs="+", choices=DRIVERS, help="Rekindle's drivers to time")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--only", nargs="+", choices=EVERY_WORKLOAD, metavar="WORKLOAD")
    parser.add_argument("--old-nvrtc", type=Path, help="an NVRTC library that can compile for compute_35")
    parser.add_argument("--peer", choices=["cuda", "cpu"], default="cuda", help="the device to compare with")
    parser.add_argument("--small", action="store_true", help="shrink the three models, to check the harness")
    arguments = parser.parse_args()
    if arguments.peer == "cuda" and not torch.cuda.is_available():
        sys.exit("torch.cuda serves no GPU of this machine. `--peer cpu` compares with the CPU.")
    report = Report(arguments.drivers, arguments.peer, arguments.small, arguments.only, arguments.old_nvrtc)
    for table in arguments.tables:
        getattr(report, table)()
    sys.exit(0 if report.agreed else "Some results differ.")


if __name__ == "__main__":
    main()
