"""Programs written for CUDA, after rekindle.as_cuda() and under `rekindle run`."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from _rekindle_start import run
from support import run_python, run_script

PROGRAM = Path(__file__).with_name("cuda_program.py")
WALK = PROGRAM.with_name("cuda_names.py")


@pytest.fixture(scope="module")
def failures():
    return json.loads(run_python(PROGRAM).stdout.splitlines()[-1])


@pytest.mark.one_in(1)
@pytest.mark.parametrize("check", re.findall(r"^def (check_\w+)", PROGRAM.read_text(), re.M))
def test_after_as_cuda(check, failures):
    assert failures[check] is None, failures[check]


def test_every_public_name_of_torch_cuda_works_or_says_why_not():
    outcomes = json.loads(run_python(WALK).stdout.splitlines()[-1])
    assert not {name: how for name, how in outcomes.items() if how not in ("works", "refused")}
    assert outcomes["current_blas_handle"] == outcomes["temperature"] == "refused"
    for name in ("memory_snapshot", "get_allocator_backend", "FloatStorage", "nvtx.range", "comm.scatter"):
        assert outcomes[name] == "works", name


def test_without_the_switch_cuda_names_it():
    source = """
        import pytest
        for call in (lambda: torch.ones(1).cuda(), lambda: torch.ones(1, device="cuda")):
            with pytest.raises((AssertionError, RuntimeError), match="rekindle enable"):
                call()
        with pytest.raises(RuntimeError, match="rekindle enable"):
            torch.serialization.default_restore_location(torch.UntypedStorage(1), "cuda:0")
    """
    run_script(source, CUDA_VISIBLE_DEVICES="")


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
    assert done.stdout.splitlines() == ["['--help'] True False", "cuda:0", "cuda:0"], done.stderr
    assert done.returncode == 3


def test_one_added_cell_serves_a_jupyter_kernel_and_is_safe_to_repeat(tmp_path):
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    added = "import rekindle; rekindle.as_cuda()"
    work = "x = torch.ones(2, device='cuda:0', requires_grad=True); (x * x).sum().backward()"
    report = "print(torch.cuda.is_available(), x.is_cuda, torch.backends.cudnn.enabled, x.grad)"
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "socket"))
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    client, outputs = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        for cell in ("import torch", added, work, report, added, work, report):
            reply = client.execute_interactive(cell, output_hook=outputs.append, timeout=300)["content"]
            assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    printed = "".join(each["content"]["text"] for each in outputs if each["content"].get("name") == "stdout")
    assert printed == "True True True tensor([2., 2.], device='cuda:0')\n" * 2


def test_a_cuda_extension_that_would_crash_fails_by_name_and_keeps_its_cpu_path(tmp_path):
    def build(name, *options):
        command = ["cc", "-shared", "-fPIC", "-o", tmp_path / name, *options]
        subprocess.run([*command, f"-I{sysconfig.get_path('include')}"], check=True)

    build("libcudart.so", "-x", "c", os.devnull)  # a stand-in, which the extension only has to name
    build("fast.so", PROGRAM.with_name("cuda_extension.c"), "-Wl,--no-as-needed", tmp_path / "libcudart.so")
    source = f"""
        import sys
        sys.path.append({str(tmp_path)!r})
        rekindle.as_cuda()
        from fast import first
        print(first(torch.ones(1)))
        first(torch.ones(1).cuda())
    """
    done = run_script(source, check=False)
    assert (done.returncode, done.stdout) == (1, "1.0\n")
    assert "NotImplementedError: fast.first is part of a CUDA extension" in done.stderr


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
