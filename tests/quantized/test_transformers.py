"""GGUF files through transformers, against its own loader, which widens them, on the CPU."""

import copy
import io
import struct

import pytest
import safetensors.torch
import torch
from packaging.version import Version

from quantized.files import language_model, write_gguf
from support import assert_same

transformers = pytest.importorskip("transformers")
pytest.importorskip("transformers.quantizers.quantizer_gguf")

SIZES = {"vocab_size": 96, "hidden_size": 64, "num_hidden_layers": 2, "pad_token_id": 0}
DECODER = SIZES | {
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
SHARED_EXPERT = EXPERTS | {"shared_expert_intermediate_size": 32}
HYBRID = DECODER | {
    "layer_types": ["linear_attention", "full_attention"],
    **{"linear_key_head_dim": 16, "linear_value_head_dim": 16},
    **{"linear_num_key_heads": 2, "linear_num_value_heads": 4},
}
# By llama.cpp's name: transformers' name, and the configuration.
ARCHITECTURES = {
    "bloom": ("bloom", SIZES | {"n_head": 4}),
    "falcon": ("falcon", SIZES | {"num_attention_heads": 4}),
    "gemma2": ("gemma2", DECODER),
    "gemma3": ("gemma3_text", DECODER),
    "gpt2": ("gpt2", SIZES | {"n_head": 4, "n_positions": 32, "bos_token_id": 1, "eos_token_id": 1}),
    "lfm2": (
        "lfm2",
        DECODER | {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    ),
    "llama": ("llama", DECODER),
    "mamba": ("mamba", SIZES | {"time_step_rank": 32}),
    "minimax-m2": ("minimax_m2", DECODER | {"num_local_experts": 3, "num_experts_per_tok": 2}),
    "nemotron": ("nemotron", DECODER),
    "phi3": ("phi3", DECODER),
    "qwen2": ("qwen2", DECODER),
    "qwen2moe": ("qwen2_moe", DECODER | SHARED_EXPERT),
    "qwen3": ("qwen3", DECODER),
    "qwen35": ("qwen3_5_text", HYBRID),
    "qwen35moe": ("qwen3_5_moe_text", HYBRID | SHARED_EXPERT),
    "qwen3moe": ("qwen3_moe", DECODER | EXPERTS),
    "stablelm": ("stablelm", DECODER),
    "starcoder2": ("starcoder2", DECODER),
    "t5": (
        "t5",
        SIZES
        | {
            "d_kv": 16,
            "num_heads": 4,
            "d_ff": 96,
            "num_decoder_layers": 2,
            "feed_forward_proj": "gated-gelu",
        },
    ),
}
TOKENS = torch.arange(1, 21).view(1, 20)


def loader_of(folder, architecture="llama", **options):
    name, sizes = ARCHITECTURES[architecture]
    kind = transformers.AutoModelForSeq2SeqLM if name == "t5" else None
    return language_model(
        folder, architecture, transformers.AutoConfig.for_model(name, **sizes), kind, **options
    )


def logits(model, tokens=TOKENS):
    tokens = tokens.to(model.device)
    return model(tokens, **({"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {})).logits


def is_packed(tensor):
    return type(tensor).__name__ == "PackedTensor"


@pytest.mark.one_in(7)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@torch.no_grad()
def test_each_architecture_stays_packed_and_gives_the_widened_files_logits(tmp_path, architecture):
    if "layer_types" in ARCHITECTURES[architecture][1] and Version(transformers.__version__) < Version(
        "5.27"
    ):
        pytest.skip("this release of transformers cannot read the file itself")
    load = loader_of(tmp_path, architecture)
    widened, model = load(device_map="cpu"), load(device_map="gpu")
    assert not any(map(is_packed, widened.parameters()))
    dense = [
        name
        for name, it in model.named_parameters()
        if it.dim() > 1 and it.numel() > 1000 and not is_packed(it)
    ]
    assert [name for name in dense if not name.endswith("A_log")] == []
    for tokens in (TOKENS, TOKENS[:, :3]):
        assert_same(logits(model, tokens), logits(widened, tokens))
    assert_same(model.state_dict(), widened.state_dict())


@pytest.mark.parametrize("implementation", ["eager", "batched_mm", "grouped_mm"])
def test_experts_are_never_widened_and_pass_gradients(tmp_path, implementation, monkeypatch):
    load = loader_of(tmp_path, "qwen3moe")
    widened, model = load(device_map="cpu"), load(device_map="gpu", experts_implementation=implementation)
    monkeypatch.setattr(type(model.lm_head.weight), "dense", None)
    for each in (widened, model):
        logits(each, TOKENS[:, :4]).square().mean().backward()
    assert_same(*(each.model.layers[0].input_layernorm.weight.grad for each in (model, widened)))


def test_a_model_loads_packed_on_the_host_runs_there_and_moves(tmp_path):
    load = loader_of(tmp_path, formats=["Q5_0", "IQ4_NL"])
    model, expected = load(), logits(load(quantization_config=transformers.GgufConfig(dequantize=True)))
    assert_same(logits(model), expected)
    before = torch.gpu.memory_allocated()
    model.to("gpu")
    assert torch.gpu.memory_allocated() - before < sum(it.numel() for it in model.parameters())
    assert_same(logits(copy.deepcopy(model)), expected)
    assert (logits(model.half()).cpu() - expected).norm() < 5e-3 * expected.norm()
    assert is_packed(model.lm_head.weight)


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("architecture", ["llama", "qwen3"])
@torch.no_grad()
def test_layers_that_stay_on_the_host_are_packed_too(tmp_path, architecture, is_tied):
    config = transformers.AutoConfig.for_model(architecture, tie_word_embeddings=is_tied, **DECODER)
    load = language_model(tmp_path, architecture, config)
    expected = logits(load(device_map="cpu"))
    on_the_device = dict.fromkeys(["model.layers.0", "model.norm", "model.rotary_emb"], "gpu:0")
    for ends in ("gpu:0", "cpu"):
        places = {"model.embed_tokens": ends, "lm_head": ends, "model.layers.1": "cpu"}
        model = load(device_map=on_the_device | places)
        for _ in range(2):
            assert_same(model(TOKENS.gpu()).logits, expected)
        offloaded = model.model.layers[1].mlp.up_proj.weight
        assert is_packed(offloaded) and offloaded.is_meta


def test_a_model_reports_its_packed_size_and_lends_widened_weights(tmp_path):
    model = loader_of(tmp_path, formats=["Q4_0"])()
    assert 0.5 < model.get_memory_footprint() / model.num_parameters() < 0.7
    assert torch.equal(torch.from_dlpack(model.lm_head.weight), model.lm_head.weight + 0)


def test_lora_trains_as_on_the_widened_model(tmp_path):
    peft = pytest.importorskip("peft")
    load, losses = loader_of(tmp_path), []
    for device in ("gpu", "cpu"):
        model = load(device_map=device)
        torch.manual_seed(0)
        model = peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules="all-linear"))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            model(TOKENS.to(device), labels=TOKENS.to(device)).loss.backward()
            optimizer.step()
        if device == "gpu":
            transformers.trainer_utils.validate_quantization_for_training(model)
        losses.append(model(TOKENS.to(device), labels=TOKENS.to(device)).loss.item())
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert losses[0] < load(device_map="cpu")(TOKENS, labels=TOKENS).loss.item() - 0.1


@torch.no_grad()
def test_a_write_is_refused_and_never_lost(tmp_path):
    weight = loader_of(tmp_path)(device_map="gpu").lm_head.weight
    dense = weight.dense()
    for write in (
        lambda: weight.add_(1),
        lambda: weight.data.copy_(dense + 1),
        lambda: weight[3].zero_(),
        lambda: weight[:, 3].zero_(),
        lambda: weight.t().view(64, 96).__setitem__(0, 1.0),
        lambda: setattr(weight, "data", dense),
        lambda: torch.add(dense, 1, out=weight),
    ):
        with pytest.raises(RuntimeError, match="dequantize=True"):
            write()
    assert_same(
        [weight[:, 3] * 2, weight + 1, weight[5].tolist()],
        [dense.cpu()[:, 3] * 2, dense.cpu() + 1, dense[5].tolist()],
    )


def test_what_is_saved_is_widened_and_opens_anywhere(tmp_path):
    load = loader_of(tmp_path)
    model, expected = load(device_map="gpu"), load(device_map="cpu").state_dict()
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    file.seek(0)
    assert_same(torch.load(file, weights_only=True), expected)
    loaded = safetensors.torch.load(safetensors.torch.save(model.state_dict()))
    assert_same([loaded[name] for name in expected], expected)
    model.save_pretrained(tmp_path / "saved")
    assert_same(type(model).from_pretrained(tmp_path / "saved").state_dict(), expected)


@pytest.mark.parametrize("architecture", ["llama", "lfm2"])  # it has two readers
@pytest.mark.parametrize(
    ("fault", "message"),
    [("short", "truncated"), ("format", "has the format 99"), ("row", "no whole number of blocks of 32")],
)
def test_a_bad_tensor_is_named(tmp_path, architecture, fault, message):
    load, path, name = loader_of(tmp_path, architecture), tmp_path / "model.gguf", b"blk.1.ffn_up.weight"
    data = bytearray(
        write_gguf(path, architecture, {"output_norm.weight": [64], name.decode(): [96, 64]}).read_bytes()
    )
    columns = data.index(name) + len(name) + 4
    if fault != "short":
        struct.pack_into("<I", data, *((columns + 16, 99) if fault == "format" else (columns, 48)))
    path.write_bytes(data[:-40] if fault == "short" else data)
    with pytest.raises(ValueError, match=f"model.gguf: the tensor '{name.decode()}'.*{message}"):
        load(device_map="gpu")
