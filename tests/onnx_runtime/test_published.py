"""Files that others wrote, or that their makers' tools export."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

from onnx_runtime import sessions
from onnx_runtime.sessions import assert_same, floats, infer
from onnxruntime_rekindle import convert

pytestmark = pytest.mark.large
ROOT = Path(__file__).parents[2]


class Pair:
    """A model with both providers."""

    def __init__(self, path, capfd, left=0):
        self.ours, line = sessions.reported(path, capfd)
        self.oracle = sessions.on_cpu(path)
        with capfd.disabled():
            print(f"\n{Path(path).name}: {line}")
        ours, total = map(int, re.search(r"(\d+) of (\d+)", line).groups())
        assert total - ours <= left

    def run(self, feeds, tolerance=2e-4):
        names = [port.name for port in self.oracle.get_outputs()]
        results = self.ours.run(None, feeds)
        assert_same(results, self.oracle.run(None, feeds), tolerance)
        return dict(zip(names, results))


def test_a_piper_voice_speaks(capfd):
    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    voice = Pair(path, capfd, left=2)  # which draw its noise
    for phonemes in ([20, 59, 24, 120, 27, 100], [35, 120, 62, 122, 24, 17, 3, 41, 59]):
        spaced = np.array([[1, *(part for phoneme in phonemes for part in (0, phoneme)), 0, 2]])
        feeds = {"input": spaced, "input_lengths": np.array([spaced.size]), "scales": np.float32([0, 1, 0])}
        assert np.abs(voice.run(feeds, 1e-3)["output"]).max() > 0.05


def sentences(batch, length):
    words = sessions.integers(batch, length, start=1000, below=9000)
    mask = (np.arange(length) < length - 3 * np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": words, "attention_mask": mask, "token_type_ids": words * 0}


def test_a_sentence_encoder_runs_and_converts(capfd, tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    encoder = Pair(path, capfd)
    convert(path, tmp_path / "model.rkm")
    for feeds in (sentences(2, 19), sentences(1, 8)):
        assert_same(infer(tmp_path / "model.rkm", feeds, 1), list(encoder.run(feeds).values()), 2e-4)


def test_what_the_optimizer_of_onnx_runtime_writes_runs(capfd, tmp_path):
    options = sessions.options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options)
    assert any(
        node.domain == sessions.MICROSOFT for node in onnx.load(tmp_path / "optimized.onnx").graph.node
    )
    Pair(tmp_path / "optimized.onnx", capfd).run(sentences(2, 19))


def test_a_quantized_encoder_is_as_near_to_the_whole_one_as_on_the_cpu(capfd):
    """A last bit moves some activations to the next level, so the two providers drift apart."""
    whole, path = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/model{it}.onnx") for it in ("", "_quantized")
    )
    encoder, feeds = Pair(path, capfd), sentences(2, 19)
    (truth,) = sessions.on_cpu(whole).run(None, feeds)
    ours, theirs = (np.linalg.norm(it.run(None, feeds)[0] - truth) for it in (encoder.ours, encoder.oracle))
    assert ours < 1.2 * theirs


@pytest.fixture(scope="module")
def from_mxnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mxnet")
    subprocess.run([ROOT / ".venv-mxnet/bin/python", ROOT / "examples/mxnet_to_onnx.py", folder], check=True)
    return folder


@pytest.mark.parametrize(("name", "other_shape"), [("resnet", (1, 3, 224, 224)), ("lstm", (20, 2, 32))])
def test_a_model_of_mxnet_gives_its_outputs(name, other_shape, from_mxnet, capfd):
    model, file = Pair(from_mxnet / f"{name}.onnx", capfd), from_mxnet / f"{name}.rkm"
    convert(from_mxnet / f"{name}.onnx", file)
    feeds, expected = (
        {"data": np.load(from_mxnet / f"{name}-input.npy")},
        np.load(from_mxnet / f"{name}-output.npy"),
    )
    for results in (model.ours.run(None, feeds), infer(file, feeds, 1)):
        assert_same(results, [expected], 1e-4)
    feeds = {"data": floats(*other_shape)}
    assert_same(infer(file, feeds, 1), list(model.run(feeds).values()), 1e-4)


def exported(name):
    """Exports take minutes, so they are kept."""
    folder = ROOT / "build/exported" / name
    if not (folder / "inputs.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
        command = [ROOT / ".venv-exporters/bin/python", "-m", "onnx_runtime.exporters.export", name, folder]
        subprocess.run(command, check=True, cwd=ROOT / "tests", env=os.environ | offline)
    return folder, dict(np.load(folder / "inputs.npz"))


@pytest.mark.exported
def test_whisper_transcribes(capfd):
    folder, feeds = exported("whisper")
    heard = Pair(folder / "encoder_model.onnx", capfd).run(feeds, 1e-3)["last_hidden_state"]
    decoder = Pair(folder / "decoder_model_merged.onnx", capfd)
    names = [port.name for port in decoder.oracle.get_inputs() if port.name.startswith("past")]
    past = dict.fromkeys(names, np.zeros((1, 6, 0, 64), np.float32))
    tokens, words = [50258, 50259, 50359, 50363], []  # a transcript in English, without times
    while len(words) < 12 and tokens != [50257]:
        given = {"input_ids": np.array([tokens]), "use_cache_branch": np.array([bool(words)])}
        results = decoder.run({"encoder_hidden_states": heard, **given, **past}, 1e-3)
        for name in names:
            if not words or "decoder" in name:
                past[name] = results[name.replace("past_key_values", "present")]
        words += (tokens := [int(results["logits"][0, -1].argmax())])
    vocabulary = {number: word for word, number in json.loads((folder / "vocab.json").read_bytes()).items()}
    assert (
        "".join(vocabulary[word] for word in words[:-1]).replace("Ġ", " ") == " The old computer works well."
    )


@pytest.mark.exported
@pytest.mark.parametrize("name", ["detr", "yolo", "faster_rcnn"])
def test_a_detector_finds_the_same_boxes(name, capfd):
    folder, feeds = exported(name)
    results = Pair(folder / "model.onnx", capfd).run(feeds, 1e-3)
    assert all(np.any(result != 0) for result in results.values())
