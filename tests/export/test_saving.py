"""How rekindle.export and rekindle-infer write their files."""

import io
import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest
import torch

import rekindle
from export.files import runner
from support import run_script
from support.releases import needs_later_torch

pytestmark = needs_later_torch
X = np.array([-1, 2], np.float32)


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    """It lacks only the output's name."""
    folder = tmp_path_factory.mktemp("saving")
    rekindle.export(torch.nn.ReLU(), torch.ones(2), folder / "relu.rkm")
    np.save(folder / "x.npy", X)
    return [runner(), folder / "relu.rkm", "--input", folder / "x.npy", "--output"]


@pytest.fixture(params=["export", "infer"])
def writer(request, command):
    """A function that writes to a path, and the bytes that it must write."""
    if request.param == "export":
        return lambda path: rekindle.export(torch.nn.ReLU(), torch.ones(2), path), command[1].read_bytes()

    def write(path):
        done = subprocess.run([*command, path], capture_output=True, text=True)
        if done.returncode != 0:
            raise OSError(done.stderr)

    write(plain := command[1].with_name("plain.npy"))
    assert np.load(plain).tolist() == [0, 2]
    return write, plain.read_bytes()


def test_links_stay_and_the_target_keeps_its_mode(writer, tmp_path):
    write, contents = writer
    (tmp_path / "store").mkdir()
    target, link = tmp_path / "store" / "target", tmp_path / "link.npy"
    (tmp_path / "store" / "middle").symlink_to("target")
    link.symlink_to("store/middle")
    write(link)  # it dangles
    (tmp_path / "usual").touch()
    assert (target.read_bytes(), target.stat().st_mode) == (contents, (tmp_path / "usual").stat().st_mode)
    target.write_bytes(b"old")
    target.chmod(0o640)
    with target.open("rb") as reader:
        write(link)
        assert reader.read() == b"old"
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (contents, 0o640)
    assert link.is_symlink() and sorted(os.listdir(target.parent)) == ["middle", "target"]


def test_a_loop_of_links_and_a_folder_are_refused(writer, tmp_path):
    (tmp_path / "loop.npy").symlink_to("loop.npy")
    (tmp_path / "folder.npy").mkdir()
    for name, cause in (("loop.npy", "symbolic links"), ("folder.npy", "Is a directory")):
        with pytest.raises(OSError, match=cause):
            writer[0](tmp_path / name)
    assert (tmp_path / "loop.npy").is_symlink() and len(os.listdir(tmp_path)) == 2


def test_a_pipe_gets_the_bytes_and_stays_a_pipe(writer, tmp_path):
    write, contents = writer
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    with open(reader, "rb") as file:
        assert file.read() == contents
    assert pipe.is_fifo()


def test_standard_output_is_written_at_its_position(command, tmp_path):
    piped = subprocess.run([*command, "/dev/stdout"], capture_output=True, check=True).stdout
    assert np.load(io.BytesIO(piped)).tolist() == [0, 2]
    (log := tmp_path / "log").write_bytes(b"earlier")
    with log.open("ab") as file:
        subprocess.run([*command, "/dev/stdout"], stdout=file, check=True)
    assert log.read_bytes() == b"earlier" + piped


def test_two_outputs_may_not_be_one_file(command, tmp_path):
    (tmp_path / "link.safetensors").symlink_to("y.npy")
    outputs = [tmp_path / "y.npy", "--output", tmp_path / "link.safetensors"]
    assert b"given twice" in subprocess.run([*command, *outputs], capture_output=True).stderr


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_is_kept(writer, tmp_path):
    (path := tmp_path / "kept.npy").write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(OSError, match="Permission denied"):
        writer[0](path)
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_an_export_that_fails_or_is_killed_halfway_leaves_only_the_old_file(path):
    """The limit on a file's size is an error while its signal is ignored, and otherwise a kill."""
    path.write_bytes(b"old")
    script = f"""
        import errno, resource, signal
        model, x = torch.nn.Linear(500, 500), torch.ones(1, 500)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            rekindle.export(model, x, {str(path)!r})
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        rekindle.export(model, x, {str(path)!r})
    """
    done = run_script(script, check=False)
    assert (done.stdout.strip(), done.returncode) == ("EFBIG", -signal.SIGXFSZ), done.stderr
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [("model.rkm", b"old")]
