"""GPT-2's fine-tuning and perplexity against transformers, on a tiny model or that in WICK_GPT2."""

import os
import subprocess
from pathlib import Path

import pytest
import torch
from torch.nn import functional
from transformers import GPT2LMHeadModel, GPT2Tokenizer

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WICK_LIBRARY", ROOT / "build/libwick.so")).resolve().parent
TEXT = ROOT / "LICENSE"
STEPS, BATCH, LENGTH = 8, 3, 24


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if "WICK_GPT2" in os.environ:
        return os.environ["WICK_GPT2"]
    tiny = tmp_path_factory.mktemp("tiny")
    subprocess.check_call([BUILD / "tests/examples/tiny_gpt2", tiny])
    return tiny


def output_of(program, *arguments):
    return subprocess.check_output([BUILD / "examples" / program, *arguments], text=True)


def tokens_of(folder):
    return torch.tensor(GPT2Tokenizer.from_pretrained(folder)(TEXT.read_text(), verbose=False).input_ids)


def losses_of(model, rows):
    logits = model(rows[:, :-1]).logits
    return functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten(), reduction="none")


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 2e-5), (True, 1e-2)], ids=["f32", "bf16"])
def test_the_loss_is_pytorchs_at_every_step_and_the_saved_model_goes_on(folder, tmp_path, mixed, tolerance):
    rate = 1e-4 if "WICK_GPT2" in os.environ else 1e-2
    flags = [
        f"--steps={STEPS}",
        f"--batch={BATCH}",
        f"--length={LENGTH}",
        f"--rate={rate}",
        *["--bf16"] * mixed,
    ]
    lines = output_of("gpt2_finetune", folder, TEXT, tmp_path, *flags).splitlines()
    ours = [float(line.split()[-1]) for line in lines]

    # On the real model, PyTorch's f32 strays further from its f64 than Wick's does.
    judged_in = torch.float32 if mixed else torch.float64
    model = GPT2LMHeadModel.from_pretrained(folder, dtype=judged_in).eval()  # without dropout
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate)
    passages = tokens_of(folder).unfold(0, LENGTH + 1, LENGTH)
    starts = torch.arange(BATCH) * len(passages) // BATCH
    theirs = []
    for step in range(STEPS):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = losses_of(model, passages[(starts + step) % len(passages)]).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        theirs.append(loss.item())
    print("Wick", *ours, "\nPyTorch", *theirs)
    assert ours == pytest.approx(theirs, rel=tolerance)

    with torch.no_grad():
        saved = losses_of(GPT2LMHeadModel.from_pretrained(tmp_path), passages[:BATCH]).mean()
        assert saved.item() == pytest.approx(
            losses_of(model, passages[:BATCH]).mean().item(), rel=10 * tolerance
        )


def test_perplexity_is_pytorchs(folder):
    model, tokens = GPT2LMHeadModel.from_pretrained(folder), tokens_of(folder)[:101]
    context = model.config.n_positions
    with torch.no_grad():
        losses = [losses_of(model, tokens[None, at : at + context + 1]) for at in range(0, 100, context)]
    ours = float(output_of("gpt2_perplexity", folder, TEXT, "--tokens=100").split()[1])
    assert ours == pytest.approx(torch.cat(losses).mean().exp().item(), rel=1e-4)
