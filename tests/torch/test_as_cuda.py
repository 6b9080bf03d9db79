"""Programs written for CUDA, after rekindle.as_cuda() and under `rekindle run`."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from rekindle import run
from support import run_python

PROGRAM = Path(__file__).with_name("cuda_program.py")


@pytest.fixture(scope="module")
def failures():
    return json.loads(run_python(PROGRAM).stdout.splitlines()[-1])


@pytest.mark.parametrize("check", re.findall(r"^def (check_\w+)", PROGRAM.read_text(), re.M))
def test_after_as_cuda(check, failures):
    assert failures[check] is None, failures[check]


def test_run_reaches_a_console_script_and_its_children(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import builtins\nbuiltins.customized = True\n")
    script = tmp_path / "train"
    script.write_text(
        f"#!{sys.executable}\n"
        "import subprocess, sys\n"
        "print(sys.argv[1:], customized, 'torch' in sys.modules, flush=True)\n"
        "for names in ('torch', 'rekindle, torch'):\n"
        "    subprocess.run([sys.executable, '-c', f'import {names}; print(torch.ones(1).cuda().device)'])\n"
        "sys.exit(3)\n"
    )
    script.chmod(0o755)
    paths = {name: f"{tmp_path}{os.pathsep}{os.environ.get(name, '')}" for name in ("PATH", "PYTHONPATH")}
    done = run_python("-m", "rekindle", "run", "train", "--help", check=False, **paths)
    assert done.stdout.splitlines() == ["['--help'] True False", "gpu:0", "gpu:0"], done.stderr
    assert done.returncode == 3


@pytest.mark.parametrize("arguments", [[__file__, "--fast"], ["-m", "package.train", "-h"]])
def test_run_gives_scripts_and_modules_to_this_python(arguments, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execve", lambda path, command, environment: started.append(command))
    run.main(arguments)
    assert started == [[sys.executable, *arguments]]


def test_run_names_a_program_that_is_missing(capsys):
    assert run.main(["no-such-program.py"]) == 127
    assert run.main([]) == 2
    assert re.search("no-such-program.py.*usage", capsys.readouterr().err, re.S)
