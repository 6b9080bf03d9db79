"""Applications that know nothing of Rekindle choose its device under `rekindle run`, and agree with the CPU.

Each program ends with a line of JSON. `make test-applications` installs them and runs this file.
"""

import json
import subprocess
from pathlib import Path

import pytest
import torch

from applications.llama_files import write_float16
from applications.whisper_files import write_checkpoint
from support import ROOT, run_python

QUANTIZER = ROOT / ".tools/llama.cpp/bin/llama-quantize"
SPEECH = "The old computer is working very well today."


@pytest.fixture
def on_both(tmp_path):
    """Runs a program on the device, and on the CPU without Rekindle. FOLDER stands for an empty one."""

    def run(device, launcher, program, arguments, **variables):
        (folder := tmp_path / device).mkdir()
        arguments = [folder if it == "FOLDER" else it for it in arguments]
        variables |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        output = run_python(*launcher, Path(__file__).with_name(program), *arguments, **variables).stdout
        results = json.loads(output.splitlines()[-1])
        assert results["device"] == device
        return results

    return lambda program, *arguments: (
        run("cuda", ["-m", "rekindle", "run"], program, arguments),
        run("cpu", [], program, arguments, CUDA_VISIBLE_DEVICES=""),
    )


def assert_near(actual, expected, **tolerances):
    torch.testing.assert_close(torch.tensor(actual), torch.tensor(expected), **tolerances)


def test_whisper_transcribes_with_word_timestamps(on_both, tmp_path):
    write_checkpoint(checkpoint := tmp_path / "tiny.pt")
    subprocess.run(["flite", "-voice", "rms", "-t", SPEECH, "-o", tmp_path / "speech.wav"], check=True)
    ours, theirs = on_both("transcribe.py", checkpoint, tmp_path / "speech.wav")
    expected = theirs["single"]
    assert "".join(word["word"] for word in expected).strip().lower() == SPEECH.lower()
    # Times are whole frames of 20 ms, and half precision may choose the next one.
    for precision, seconds, share in (("single", 0, 1e-3), ("half", 0.021, 2e-2)):
        for word, wanted in zip(ours[precision], expected, strict=True):
            assert word["word"] == wanted["word"]
            assert_near([word["start"], word["end"]], [wanted["start"], wanted["end"]], rtol=0, atol=seconds)
            assert word["probability"] == pytest.approx(wanted["probability"], abs=share)


def test_ultralytics_detects_and_trains(on_both):
    ours, theirs = on_both("detect.py", "FOLDER")
    assert ours["trained_on"] == "cuda"
    boxes, expected = torch.tensor(ours["boxes"]), torch.tensor(theirs["boxes"])
    assert len(expected[:, 4].unique()) == 10 and len(expected[:, :4].unique()) > 10
    torch.testing.assert_close(boxes[:, :4], expected[:, :4], rtol=0, atol=0.1)  # pixels
    torch.testing.assert_close(boxes[:, 4:], expected[:, 4:], rtol=1e-3, atol=0)  # score and class
    assert len(theirs["losses"]) == 3
    assert_near(ours["losses"], theirs["losses"], rtol=1e-3, atol=0)


def test_sentence_transformers_embeds_and_searches(on_both):
    ours, theirs = on_both("embed.py")
    assert ours["ranking"] == theirs["ranking"] and ours["ranking"][0] == 3
    for name in ("embeddings", "similarities"):
        assert_near(ours[name], theirs[name], rtol=0, atol=1e-5)


def test_peft_fine_tunes_and_merges(on_both):
    ours, theirs = on_both("adapt.py", "FOLDER")
    assert len(ours["losses"]) == 6 and ours["merged_loss"] < 0.95 * ours["losses"][0]
    for name in ("losses", "merged_loss"):
        assert_near(ours[name], theirs[name], rtol=1e-3, atol=0)
    assert ours["text"] == theirs["text"]


def test_a_file_of_llama_cpps_quantizer_stays_packed_and_chats(on_both, tmp_path):
    write_float16(wide := tmp_path / "f16.gguf")
    subprocess.run([QUANTIZER, wide, file := tmp_path / "q4.gguf", "Q4_K_M"], check=True, capture_output=True)
    ours, theirs = on_both("read_gguf.py", file)
    assert ours["bytes_a_weight"] < 1
    assert ours["host_bytes"] < 1.5 * file.stat().st_size < theirs["host_bytes"]
    assert ours["perplexity"] == pytest.approx(theirs["perplexity"], rel=1e-3) and theirs["perplexity"] < 40
    assert ours["answer"] == theirs["answer"] and "Paris" in ours["answer"]
    for source in (["--model", tmp_path, "--gguf-file", file.name], []):  # by default, through bitsandbytes
        chat = run_python(ROOT / "examples/chat.py", "What is the capital of France?", "--tokens", 8, *source)
        assert "Paris" in chat.stdout and "tokens a second" in chat.stdout and "100%" in chat.stderr
