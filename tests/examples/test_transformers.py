"""The GPT-2 example against transformers, on the real models."""

import functools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import GPT2LMHeadModel, GPT2Tokenizer

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WICK_LIBRARY", ROOT / "build/libwick.so")).resolve().parent
MODELS = ["distilbert/distilgpt2", "openai-community/gpt2"]
END = "<|endoftext|>"
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]


@functools.cache
def folder_of(model):
    return subprocess.check_output([ROOT / "scripts/model", model], text=True).strip()


@functools.cache
def tokenizer():
    return GPT2Tokenizer.from_pretrained(folder_of(MODELS[0]))


@functools.lru_cache(maxsize=1)
def network(model):
    return GPT2LMHeadModel.from_pretrained(folder_of(model))


def differently_tokenized(texts):
    command = [BUILD / "tests/examples/print_tokens", folder_of(MODELS[0])]
    lines = subprocess.check_output(command, input=json.dumps(texts), text=True).splitlines()
    wanted = tokenizer()(texts, verbose=False).input_ids
    return [
        text
        for text, line, ids in zip(texts, lines, wanted, strict=True)
        if line.split() != [str(each) for each in ids]
    ]


def generate(model, prompt, *flags):
    return subprocess.check_output([BUILD / "examples/gpt2", folder_of(model), prompt, *flags]).decode()


def test_mixtures_of_awkward_pieces_tokenize_alike():
    pieces = [
        *["the", "The", "naïve", "Привет", "日本語", "مرحبا", "हिन्दी", "e\u0301", "2024", "½", "٣"],
        *["👩\u200d🔬", "!", "...", "'", "'s", "'S", "'ll", "'re", "\0", "\x1c", "\x7f", "\ufeff"],
        *[" ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "\x85", "\xa0", "\u180e", "\u2028", "\u3000"],
        *[END, END[:-1], END[1:], "<"],
    ]
    draw = random.Random(1)
    assert not differently_tokenized(
        ["".join(draw.choices(pieces, k=draw.randrange(12))) for _ in range(5000)]
    )


def test_every_character_tokenizes_alike():
    """An apostrophe joins the sign before it, but not a letter, a digit or a space."""
    blocks = [CHARACTERS[start : start + 256] for start in range(0, len(CHARACTERS), 256)]
    used_planes = [block for block in blocks if not 0x40000 <= ord(block[0]) < 0xE0000]
    assert not differently_tokenized(["".join(f"{each}'s" for each in block) for block in used_planes])


def test_every_token_and_huge_words_tokenize_alike():
    letters = "".join(random.Random(2).choices("etaoinshr", k=200_000))
    vocabulary = tokenizer().batch_decode([[each] for each in range(len(tokenizer()))])
    huge = [letters, *(each * 200_000 + "x" for each in "a =9")]
    assert not differently_tokenized([*vocabulary, *huge])


@pytest.mark.parametrize(
    ("prompt", "count"),
    [
        pytest.param("The lamp on the lighthouse keeper's desk", 40, id="English"),
        pytest.param("日本語の文章を書いて", 23, id="characters that span tokens"),
        pytest.param(END, 12, id="from nothing"),
        pytest.param("Thanks for reading! Follow me on Twitter for more.", 30, id="may end early"),
        pytest.param(" ".join(map(str, range(760)))[:2800], 8, id="long"),
    ],
)
@pytest.mark.parametrize("model", MODELS, scope="module")
def test_greedy_text_is_that_of_transformers(model, prompt, count):
    inputs = tokenizer()(prompt, return_tensors="pt")
    ids = network(model).generate(**inputs, max_new_tokens=count, do_sample=False)[0]
    added = tokenizer().decode(ids[inputs.input_ids.shape[1] :], clean_up_tokenization_spaces=False)
    assert generate(model, prompt, "--greedy", f"--tokens={count}") == f"{prompt}{added.removesuffix(END)}\n"


@pytest.mark.parametrize("flag", ["--dtype=f32", "--quantize=q4"])
def test_a_graph_gives_the_same_text(flag):
    arguments = MODELS[0], "The lamp", "--seed=1", "--tokens=40", flag
    assert generate(*arguments, "--graph") == generate(*arguments)


@pytest.mark.parametrize("flag", ["dtype=f32", "dtype=bf16", "dtype=f16", "quantize=q8", "quantize=q4"])
def test_each_format_can_count(flag):
    text = generate(MODELS[1], "1, 2, 3, 4, 5, 6,", "--greedy", "--tokens=8", f"--{flag}")
    assert text == "1, 2, 3, 4, 5, 6, 7, 8, 9, 10,\n"
