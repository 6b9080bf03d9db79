"""Draws a page's speeds over torch.cuda as bars on a logarithmic scale: chart.py PAGE.md CHART.svg."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

COLOURS = {"CUDA driver": "#c2410c", "OpenCL driver": "#0369a1"}
NAMES_END, EQUAL, WIDTH, TOP, BAR, GAP = 150, 370, 640, 56, 12, 5
PIXELS_FOR_TWICE, LONGEST_BAR = 100, 210
Speeds = dict[str, float]  # by the column's title


def workloads(page: str) -> Iterator[tuple[str, Speeds]]:
    for is_table, lines in groupby(page.splitlines(), lambda line: line.startswith("|")):
        table = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
        if not is_table or table[0][0] != "Workload" or "torch.cuda" not in table[0]:
            continue
        for row in table[2:]:
            cells = dict(zip(table[0], row, strict=True))
            speeds = {title: float(cells[title].rstrip("×")) for title in COLOURS if title in cells}
            yield row[0].replace("`", ""), speeds


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{max(width, 1):.0f}" height="{BAR - 1}" fill="{colour}"/>'


def speed_bar(y: float, speed: float, colour: str) -> str:
    length = min(abs(math.log2(speed)) * PIXELS_FOR_TWICE, LONGEST_BAR)
    text = f"{speed:.2f}×" if speed < 10 else f"{speed:.0f}×"
    if speed >= 1:
        return bar(EQUAL, y, length, colour) + label(EQUAL + length + 4, y + 10, text)
    return bar(EQUAL - length, y, length, colour) + label(EQUAL - length - 4, y + 10, text, "end")


def chart(rows: list[tuple[str, Speeds]]) -> Iterator[str]:
    height = TOP + sum(BAR * len(speeds) + GAP for _, speeds in rows)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
    yield 'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
    for place, (title, colour) in enumerate(COLOURS.items()):
        yield bar(NAMES_END + 150 * place, 10, BAR, colour) + label(NAMES_END + 150 * place + 16, 20, title)
    yield f'<path d="M{EQUAL} {TOP - 8}V{height}" stroke="#bbb"/>'
    yield label(EQUAL, TOP - 14, "torch.cuda", "middle")
    y = TOP
    for name, speeds in rows:
        yield label(NAMES_END, y + BAR * len(speeds) / 2 + 4, name, "end")
        for title, speed in speeds.items():
            yield speed_bar(y, speed, COLOURS[title])
            y += BAR
        y += GAP
    yield "</svg>\n"


if __name__ == "__main__":
    page, image = map(Path, sys.argv[1:])
    image.write_text("\n".join(chart(list(workloads(page.read_text(encoding="utf-8"))))), encoding="utf-8")
