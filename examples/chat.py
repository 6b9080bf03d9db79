"""Streams a language model's answer from weights of four bits."""

from __future__ import annotations

import argparse
import time
from typing import Any

import torch
import transformers

import rekindle  # noqa: F401


class TimedStreamer(transformers.TextStreamer):  # type: ignore[misc]
    """Notes when each token of the answer comes."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self.times: list[float] = []

    def put(self, value: torch.Tensor) -> None:
        if not self.next_tokens_are_prompt:
            self.times.append(time.perf_counter())
        super().put(value)


def load(name: str, gguf_file: str | None) -> tuple[Any, Any]:
    """A GGUF file stays in its format. Other weights are quantized to NF4 as they load."""
    four_bits = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    source: dict[str, Any] = {"gguf_file": gguf_file} if gguf_file else {}
    model = transformers.AutoModelForCausalLM.from_pretrained(
        name, device_map="gpu", dtype=torch.float32, **(source or {"quantization_config": four_bits})
    )
    return model, transformers.AutoTokenizer.from_pretrained(name, **source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    parser.add_argument("--gguf-file", help="a GGUF file of that model")
    parser.add_argument("--tokens", type=int, default=200, help="the most that the answer may have")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be at least 1")

    model, tokenizer = load(arguments.model, arguments.gguf_file)
    if tokenizer.chat_template is None:
        prompt = tokenizer(arguments.question, return_tensors="pt")
    else:
        messages = [{"role": "user", "content": arguments.question}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    streamer = TimedStreamer(tokenizer)
    model.generate(**prompt.to("gpu"), max_new_tokens=arguments.tokens, do_sample=False, streamer=streamer)

    # The first two tokens wait for the prompt, and for kernels to compile.
    times = streamer.times[1:]
    speed = f", {(len(times) - 1) / (times[-1] - times[0]):.1f} tokens a second" if len(times) > 1 else ""
    print(f"\n{len(streamer.times)} tokens{speed}")


if __name__ == "__main__":
    main()
