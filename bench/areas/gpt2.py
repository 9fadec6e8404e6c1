"""GPT-2, the 124M model."""

from collections.abc import Callable
from pathlib import Path

import torch

from workload import Array, Context, Model, Prepared, Workload, for_gpu, times_as_fast

VOCABULARY = 50257


def write_random_gpt2(folder: Path) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel, logging, set_seed  # here: it takes seconds

    logging.disable_progress_bar()
    set_seed(0)
    GPT2LMHeadModel(GPT2Config()).save_pretrained(folder)


GPT2 = Model("openai-community/gpt2", write_random_gpt2)


def gpt2_decode(context: Context, tokens: Array) -> Callable[[], Array]:
    """The loop of gpt2.c, which is leaner than transformers' own generate()."""
    from transformers import DynamicCache, GPT2LMHeadModel  # here, because it takes seconds

    model = GPT2LMHeadModel.from_pretrained(context.model_folder, dtype=context.dtype).to(context.device)
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # out of the mapped file, into aligned huge pages
    forward = context.compile(model)

    def decode() -> Array:
        cache = DynamicCache()
        with torch.inference_mode():
            for token in tokens.view(-1, 1, 1):
                output = forward(token, cache, use_cache=True)
                output.logits.argmax().item()
        return output.logits[0, 0]

    return decode


DECODE = Workload(
    "gpt2 decode, each token",
    "gpt2_decode",
    lambda: [torch.randint(VOCABULARY, (32,), dtype=torch.int32)],
    Prepared(gpt2_decode),
    units=32,
    rate=(1, "tokens/s"),
    model=GPT2,
    targets=[times_as_fast(1, "torch")],
)

WORKLOADS = [DECODE, for_gpu("bf16", 3, "torch", DECODE)]
