"""A Llama of NF4 weights generates or takes QLoRA steps: seven_billion.py generate|train small|full."""

import sys

import bitsandbytes as bnb
import peft
import torch
import transformers

import rekindle  # noqa: F401

task, size = sys.argv[1:]
SMALL = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 2}
config = transformers.LlamaConfig(**(SMALL | {"vocab_size": 500} if size == "small" else {}))
torch.manual_seed(0)
with torch.device("meta"):
    model = transformers.LlamaForCausalLM(config)
for name, layer in list(model.named_modules()):
    if (empty := getattr(layer, "weight", None)) is None:
        continue
    weight = torch.empty(empty.shape, dtype=torch.float16, device="gpu")
    weight.normal_(0, 0.02) if weight.dim() == 2 else weight.fill_(1)
    if name.endswith("_proj"):
        layer = bnb.nn.LinearNF4(layer.in_features, layer.out_features, False, torch.float16, device="meta")
        layer.weight = bnb.nn.Params4bit(weight, quant_type="nf4").to("gpu")
        model.set_submodule(name, layer)
    else:
        layer.weight = torch.nn.Parameter(weight, requires_grad=False)
model.model.rotary_emb = type(model.model.rotary_emb)(config).to("gpu")
model.is_loaded_in_4bit = True  # as from_pretrained leaves it, for peft
tokens = torch.randint(config.vocab_size, (1, 16 if size == "small" else 256), device="gpu")

if task == "generate":
    answer = model.eval().generate(tokens, min_new_tokens=8, max_new_tokens=8, do_sample=False)
    again = (
        model(answer[:, :-1]).logits[0, -8:].float()
    )  # through the GEMM, where generating streamed the weights
    chosen = again.gather(1, answer[0, -8:, None])[:, 0]
    assert (again.amax(1) - chosen < 0.1 * again.std(1)).all()
else:
    model = peft.prepare_model_for_kbit_training(model)
    model = peft.get_peft_model(model, peft.LoraConfig(r=32, target_modules="all-linear")).train()
    optimizer = bnb.optim.PagedAdamW8bit([it for it in model.parameters() if it.requires_grad], 1e-4)
    losses = []
    for _ in range(3):
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert losses[2] < losses[1] < losses[0], losses
    assert size == "small" or all(state["state1"].is_cpu for state in optimizer.state.values())
print(f"{task}: at most {torch.gpu.max_memory_reserved() / 2**30:.2f} GiB")
