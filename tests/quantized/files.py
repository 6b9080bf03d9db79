"""Small GGUF files of random blocks."""

import itertools

import gguf
import torch

from quantized.weights import gguf_blocks


def write_gguf(path, architecture, shapes, formats=("Q4_0", "Q8_0", "Q4_1"), config=None):
    """Matrices take the formats in turn, but those of experts all the first."""
    writer, turns = gguf.GGUFWriter(path, architecture), itertools.cycle(formats)
    if heads := getattr(config, "num_attention_heads", None):  # by which a loader rearranges rows
        writer.add_embedding_length(config.hidden_size)
        writer.add_head_count(heads)
        writer.add_head_count_kv(getattr(config, "num_key_value_heads", heads))
    for name, shape in shapes.items():
        if len(shape) > 1 and shape[-1] % 32 == 0:
            kind = formats[0] if "_exps" in name else next(turns)
            blocks = gguf_blocks(kind, *shape, spread=shape[-1] ** -0.5)
            writer.add_tensor(name, blocks, raw_dtype=gguf.GGMLQuantizationType[kind])
        else:
            values = 1 + torch.randn(shape) / 10 if "norm.weight" in name else torch.randn(shape) / 3
            writer.add_tensor(name, (-values.exp() if "ssm_a" in name.split(".") else values).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def language_model(folder, architecture, config, kind=None, **options):
    """A function that loads a file of this architecture with the options of from_pretrained."""
    import transformers
    from transformers import modeling_gguf_pytorch_utils as loader

    kind = kind or transformers.AutoModelForCausalLM
    with torch.device("meta"):
        empty = kind.from_config(config)
    processor = loader.TENSOR_PROCESSORS.get(architecture, loader.TensorProcessor)()
    state, shapes = empty.state_dict(), {}
    for name, own in loader.get_gguf_hf_weights_map(empty, processor, architecture).items():
        shape = list(state[own].shape)
        if "conv" in name and len(shape) == 3:
            del shape[1]
        if name.endswith("_exps"):
            name += ".weight"
        if own.endswith("gate_up_proj") and "_exps" in name:
            shape[1] //= 2
            shapes |= {f"{name.partition('ffn_')[0]}ffn_{part}_exps.weight": shape for part in ("gate", "up")}
        elif name != "output.weight" or not config.tie_word_embeddings:
            is_transposed = architecture == "gpt2" and ("attn_" in name or "ffn_" in name)
            shapes[name] = shape[::-1] if is_transposed else shape[-1:] if "inp_shexp" in name else shape
    if architecture.startswith("qwen35"):
        heads = [config.linear_num_value_heads]
        shapes |= {"blk.0.ssm_dt.bias": heads}
    write_gguf(folder / "model.gguf", architecture, shapes, config=config, **options)

    def load(**options):
        model, report = type(empty).from_pretrained(
            folder, gguf_file="model.gguf", config=config, output_loading_info=True, **options
        )
        assert not report["missing_keys"]
        return model

    return load
