#!/usr/bin/env bash
# The generator's command line, on a tiny model whose context is 32 tokens.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
gpt2=$1 model=$2

run() { "$gpt2" "$model" "$@"; }
repeated() { printf "%$2s" | tr ' ' "$1"; }

greedy=$(run "héllo" --greedy)
[[ $greedy == "héllo"?* ]] || fail "the prompt is not followed by more: $greedy"
[ "$(run "héllo" --top-k 1)" = "$greedy" ] || fail "the best of one token is not greedy"
[ "$(run "héllo" --temperature 1e-300)" = "$greedy" ] || fail "a vanishing temperature is not greedy"
[ "$(run "héllo" --seed 1)" = "$(run "héllo" --seed 1)" ] || fail "a seed does not repeat its text"
[ "$(run "héllo" --seed 1)" != "$(run "héllo" --seed 2)" ] || fail "two seeds give one text"
[[ $(run --top-k 100000 -- --help) == --help* ]] || fail "a prompt after -- is taken for an option"
[[ $(run --help) == Usage:* ]] || fail "there is no help"
[[ $(run "$(repeated x 31)" 2>&1) == *"read 31 tokens"*"wrote 1 "* ]] || fail "the last place goes unused"
for dtype in bf16 f16; do
    [[ $(run hi --dtype $dtype --tokens 3 --seed 1 2>&1) == *"wrote 3 at "*" tokens/s"* ]] || fail "$dtype"
done
for scheme in q8 q4; do
    [[ $(run hi --quantize $scheme --tokens 3 --seed 1 2>&1) == *"wrote 3 at "* ]] || fail "$scheme"
done
for flags in --greedy --seed=1 "--seed=1 --dtype=bf16" "--seed=1 --quantize=q8" "--seed=1 --quantize=q4 --dtype=f16"; do
    for prompt in x "héllo"; do
        # shellcheck disable=SC2086 # they are several words
        direct=$(run "$prompt" $flags) replayed=$(run "$prompt" $flags --graph)
        [ "$replayed" = "$direct" ] || fail "--graph changes the text with $flags"
    done
done

expect_error "one prompt" run
expect_error "one prompt" run two words
expect_error "the prompt is empty" run ""
expect_error "not UTF-8 at byte 3" run $'ab\xff'
expect_error "not UTF-8 at byte 2" run $'a\xe2\x82'
expect_error "has 32 tokens, but this model takes at most 31" run "$(repeated x 32)"
expect_error "has 100000 tokens" run "$(repeated x 100000)"
expect_error "room for 30 tokens, not 31" run xx --tokens 31
for count in 0 -1 1.5 ten "" 99999999999999999999; do
    expect_error "--tokens takes a whole number of at least 1, not \"$count\"" run hi --tokens "$count"
done
for temperature in 0 nan inf warm; do
    expect_error "--temperature takes a positive number" run hi --temperature $temperature
done
expect_error "--tokens needs a value" run hi --tokens
expect_error "f32, bf16 or f16" run hi --dtype i8
expect_error "q8 or q4" run hi --quantize q3
expect_error "unknown option --fast" run hi --fast
expect_error "unknown option -x" run hi -xy
expect_error "unknown option --�[2J" run hi $'--\e[2J'
expect_error "abacus" env WK_DEVICE=abacus "$gpt2" "$model" hi
to_full_disk() { "$@" >/dev/full; }
expect_error "cannot write" to_full_disk run hi

# expect_refusal TEXT FILE COMMAND...: the model is refused once the command has been run on that file.
expect_refusal() {
    rm -rf damaged
    cp -r "$model" damaged
    "${@:3}" "damaged/$2"
    expect_error "$1" "$gpt2" damaged hi
}
for file in config.json vocab.json merges.txt model.safetensors; do
    expect_refusal "damaged/$file" $file rm
    expect_refusal "damaged/$file" $file truncate -s 0
    expect_refusal "damaged/$file" $file truncate -s -5
done
expect_refusal 'model_type must be "gpt2"' config.json sed -i 's/"gpt2"/"llama"/'
expect_refusal "n_head must be a whole number" config.json sed -i 's/"n_head": 2/"n_head": 0/'
expect_refusal "multiple of n_head" config.json sed -i 's/"n_head": 2/"n_head": 3/'
expect_refusal "config.json at h.2.ln_1.weight" config.json sed -i 's/"n_layer": 2/"n_layer": 3/'
expect_refusal "config.json at wte.weight" config.json sed -i 's/"n_embd": 16/"n_embd": 32/'
expect_refusal "but the model only 9" config.json sed -i 's/"vocab_size": [0-9]*/"vocab_size": 9/'
expect_refusal "needs an id of its own" vocab.json sed -i 's/: 65,/: 66,/'
expect_refusal '"€" is not a token of bytes' vocab.json sed -i 's/"ab"/"€"/'
expect_refusal "line 2 is not two tokens" merges.txt sed -i '2s/ //'
expect_refusal "calls for 4" merges.txt sed -i 2d
