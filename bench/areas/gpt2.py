"""GPT-2, the 124M model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

import ggml
import ggml_gpt2
from areas.training import adam_step
from torch_gpt2 import HEADS, LAYERS, WIDTH, Gpt2, write_random
from workload import (
    Array,
    Compiled,
    Context,
    Inputs,
    Model,
    Native,
    Prepared,
    Workload,
    for_gpu,
    no_more_memory_than,
    share_of_limit,
    times_as_fast,
)

VOCABULARY, PADDED_VOCABULARY = 50257, 50304
GPT2 = Model("openai-community/gpt2", partial(write_random, vocabulary=VOCABULARY))
PADDED_GPT2 = Model("padded-gpt2", partial(write_random, vocabulary=PADDED_VOCABULARY), published=False)
FLOATS, Q8 = 0, 1  # gpt2_quantization
DIRECT, REPLAYED = 0, 1
MULTIPLIED = (12 * LAYERS * WIDTH + VOCABULARY) * WIDTH  # the weights that every token reads


def random_tokens(*shape: int) -> Inputs:
    return lambda: [torch.randint(VOCABULARY, shape, dtype=torch.int32)]


def transformers_decode(context: Context, tokens: Array) -> Callable[[], Array]:
    """The loop of gpt2.c, which is leaner than transformers' own generate()."""
    from transformers import DynamicCache, GPT2LMHeadModel  # here, because it takes seconds

    model = GPT2LMHeadModel.from_pretrained(context.model_folder, dtype=context.dtype).to(context.device)
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # out of the mapped file, into aligned huge pages

    def decode() -> Array:
        cache = DynamicCache()
        with torch.inference_mode():
            for token in tokens.view(-1, 1, 1):
                output = model(token, cache, use_cache=True)
                output.logits.argmax().item()
        return output.logits[0, 0]

    return decode


def static_decode(context: Context, tokens: Array, *_: int) -> Callable[[], Array]:
    """With a static cache, and nothing left outside the compiled step but the wait for its token."""
    model = Gpt2(context.model_folder, context.dtype, context.device)
    zeros = partial(torch.zeros, device=context.device)
    shape = (1, HEADS, len(tokens), WIDTH // HEADS)
    caches = [[zeros(shape, dtype=context.dtype) for _ in "kv"] for _ in range(LAYERS)]
    position = zeros(1, dtype=torch.int64)
    for each in [position, *model.weights.values(), *(half for cache in caches for half in cache)]:
        torch._dynamo.mark_static_address(each)  # or a CUDA graph would copy it at every step

    @context.compile
    def step(token: Array) -> tuple[Array, Array]:
        logits = model.logits(token, position, caches)[0, 0]
        position.add_(1)
        return logits, logits.argmax()

    steps = [token.clone() for token in tokens.view(-1, 1, 1)]

    def decode() -> Array:
        position.zero_()
        for token in steps:
            logits, best = step(token)
            best.item()
        return logits

    return decode


def ggml_decode(code_type: int, context: Context, tokens: Array, *_: int) -> Callable[[], Array]:
    return ggml_gpt2.Decoder(Gpt2(context.model_folder, torch.float32, "cpu").weights, tokens, code_type)


def training_step(context: Context, tokens: Array) -> Callable[[], Array]:
    """The weights are f32, and a narrower dtype is autocast's."""
    model = Gpt2(context.model_folder, torch.float32, context.device)
    inputs, labels = tokens[:, :-1].contiguous(), tokens[:, 1:].long().flatten()
    positions = torch.arange(inputs.shape[1], device=context.device)

    def logits_of(x: Array) -> Array:
        return model.logits(x, positions).flatten(0, 1)

    autocast = None if context.dtype == torch.float32 else context.dtype
    weights = model.weights.values()
    return adam_step(context, logits_of, inputs, labels, weights, weight_decay=0.01, autocast=autocast)


def decoding(name: str, tokens: int) -> Workload:
    return Workload(
        name,
        "gpt2_decode",
        random_tokens(tokens),
        Prepared(static_decode),
        units=tokens,
        rate=(1, "tokens/s"),
        model=GPT2,
    )


def training(batch: int, length: int, model: Model) -> Workload:
    return Workload(
        f"gpt2 training {batch}x{length}",
        "gpt2_step",
        random_tokens(batch, length + 1),
        Prepared(training_step),
        rate=(batch * length, "tokens/s"),
        flop=6 * batch * length * (MULTIPLIED + LAYERS * length * WIDTH),
        model=model,
    )


DECODE = replace(
    decoding("gpt2 decode, each token", 16), rivals={"transformers": Prepared(transformers_decode)}
)
Q8_DECODE = replace(
    DECODE,
    name="gpt2 q8 decode, each token",
    torch=None,
    settings=[Q8, DIRECT],
    rivals={"ggml": Prepared(partial(ggml_decode, ggml.Q8_0))},
    tolerance=0.1,
    dtype="f32",
    device="cpu",
    traffic=MULTIPLIED * 34 // 32,
    targets=[share_of_limit(0.8)],
)
MODES = ("reduce-overhead", "max-autotune")
COMPILED = ("compile", *MODES)
REPLAY = replace(
    decoding("gpt2 graph, each token", 128),
    settings=[FLOATS, REPLAYED],
    rivals={"direct": Native("gpt2_decode", [FLOATS, DIRECT]), **{mode: Compiled(mode) for mode in MODES}},
    traffic=2 * MULTIPLIED,
)
# The loss is f32, and hardly feels the rounding of the products.
MIXED_TRAINING = replace(training(8, 1024, PADDED_GPT2), result_dtype="f32", tolerance=1e-3)

WORKLOADS = [
    replace(
        DECODE,
        dtype="f32",
        device="cpu",
        rivals={**DECODE.rivals, "ggml": Prepared(partial(ggml_decode, ggml.F32))},
        tolerance=1e-3,  # ggml's GELU is a table of f16
        traffic=4 * MULTIPLIED,
        targets=[times_as_fast(1, "transformers"), share_of_limit(0.8)],
    ),
    Q8_DECODE,
    replace(Q8_DECODE, name="gpt2 q8 graph, each token", settings=[Q8, REPLAYED]),
    replace(
        training(4, 64, GPT2),
        device="cpu",
        targets=[times_as_fast(1.3, "torch"), no_more_memory_than("torch")],
    ),
    for_gpu("bf16", replace(DECODE, traffic=2 * MULTIPLIED), times_as_fast(3, "torch")),
    for_gpu("bf16", REPLAY, times_as_fast(1.5, COMPILED)),
    for_gpu(
        "bf16",
        MIXED_TRAINING,
        times_as_fast(1, "torch"),
        no_more_memory_than("torch"),
        times_as_fast(0.9, "compile"),
    ),
]
