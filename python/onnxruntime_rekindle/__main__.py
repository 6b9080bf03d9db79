"""`python -m onnxruntime_rekindle`."""

from __future__ import annotations

import argparse
import sys
import warnings

from . import convert, run, switch

PROGRAM = "python -m onnxruntime_rekindle"
SWITCH = "_onnxruntime_rekindle_enabled"


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER")
    return name, int(number)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=PROGRAM, description="ONNX Runtime on the GPUs that it dropped.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("enable", help="make CUDAExecutionProvider mean Rekindle in this environment")
    commands.add_parser("disable", help="undo enable")
    commands.add_parser("run", help="run one program that asks for CUDAExecutionProvider")
    conversion = commands.add_parser("convert", help="write a model file for rekindle-infer")
    conversion.add_argument("model", help="the ONNX file")
    conversion.add_argument("path", help="the file to write, such as model.rkm")
    conversion.add_argument(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="an example of a size that varies",
    )
    return parser


def _carry_out(arguments: argparse.Namespace) -> None:
    if arguments.command == "convert":
        with warnings.catch_warnings(record=True) as notes:
            convert(arguments.model, arguments.path, dict(arguments.size))
        for note in notes:
            print(note.message, file=sys.stderr)
    else:
        (switch.enable if arguments.command == "enable" else switch.disable)(SWITCH)
        print(f"{arguments.command.title()}d for programs that start from now on in {sys.prefix}.")


def main() -> int:
    if sys.argv[1:2] == ["run"]:  # what follows belongs to the program, not to this parser
        return run.main(sys.argv[2:], PROGRAM)
    try:
        _carry_out(_parser().parse_args())
    except (ImportError, OSError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
