"""Loads a GGUF file through transformers, reads a text and answers a question: read_gguf.py FILE."""

import json
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


file, device = Path(sys.argv[1]), "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(file.parent, gguf_file=file.name)
Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
# Reading the vocabulary takes more than these weights.
AutoConfig.from_pretrained(file.parent, gguf_file=file.name)
before = peak_bytes()
model = AutoModelForCausalLM.from_pretrained(file.parent, gguf_file=file.name)
results = {"device": device, "host_bytes": peak_bytes() - before}
model.to(device)
if device == "cuda":
    results["bytes_a_weight"] = torch.cuda.memory_allocated() / model.num_parameters()
text = tokenizer(topics["objects"], return_tensors="pt").input_ids[:, :128].to(device)
with torch.no_grad():
    results["perplexity"] = model(text, labels=text).loss.exp().item()
question = [{"role": "user", "content": "What is the capital of France?"}]
prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt").to(device)
answer = model.generate(**prompt, max_new_tokens=8, do_sample=False)
print(json.dumps(results | {"answer": tokenizer.decode(answer[0, -8:])}))
