#!/usr/bin/env bash
# Fine-tuning and perplexity, on a tiny model whose context is 32 tokens.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
programs=$1 model=$2

finetune() { "$programs/gpt2_finetune" "$model" "$@"; }
perplexity() { "$programs/gpt2_perplexity" "$@" | cut -d ' ' -f 2; }

for _ in {1..40}; do printf 'one two three '; done >text
finetune text tuned --steps 200 --length 16 --rate 0.01 >losses
[ "$(grep -c '^step [0-9]* loss [0-9.]*$' losses)" = 200 ] || fail "not every step has a loss"
expect_between 100 "$(perplexity "$model" text)" 2000
expect_between 1 "$(perplexity tuned text --tokens 16)" 1.5
for scheme in q8 q4; do
    expect_between 1 "$(perplexity tuned text --tokens 16 --quantize $scheme)" 2
done
[ "$("$programs/gpt2" tuned "one tw" --greedy --tokens 7)" = "one two three" ] || fail "it has not learned the text"

# The vocabulary is padded for bf16, which must not change the loss.
first_loss() { finetune text other --steps 2 "$@" | sed -n 's/^step 1 loss //p'; }
expect_between 0.995 "$(awk -v a="$(first_loss)" -v b="$(first_loss --bf16)" 'BEGIN { print a / b }')" 1.005

printf x >short
printf 'ab\xff' >binary
expect_error "a text file and a folder" finetune text
expect_error "cannot open missing" finetune missing out
expect_error "cannot read tuned" finetune tuned out
expect_error "not UTF-8 at byte 3" finetune binary out
expect_error "short has 1 tokens, too few for a batch of 2 by 32" finetune short out
expect_error "too few for a batch of 9223372036854775807" finetune text out --batch 9223372036854775807
expect_error "at most the model's context, 32" finetune text out --length 33
expect_error "--rate takes a positive number" finetune text out --rate 0
[ ! -e out ] || fail "a refused run has made its folder"
expect_error "cannot make the folder text/out" finetune text text/out
expect_error "the model's own folder" "$programs/gpt2_finetune" tuned text tuned/.
expect_error "nothing to predict" "$programs/gpt2_perplexity" "$model" short

cp tuned/model.safetensors before
expect_error "try a lower --rate" finetune text tuned --rate 1e30
cmp before tuned/model.safetensors || fail "a run that diverged has changed the saved weights"
