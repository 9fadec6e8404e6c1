#!/usr/bin/env bash
# Usage: fashion.sh PROGRAM [LAUNCHER...]. A launcher starts it as two ranks.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
fashion=$1 launcher=("${@:2}") data=/usr/share/datasets/fashion-mnist
[ -d $data ] || { echo "skipped: dataset-fashion-mnist is not installed" && exit 77; }

train() { "${launcher[@]}" "$fashion" $data --examples 80 --batch 8 --epochs 2 "$@"; }
accuracy() { sed -n '$s/^test accuracy \(.*\)%$/\1/p' "$1"; }

train --checkpoint whole.safetensors --plot whole.svg | tee whole.txt
expect_between 25 "$(accuracy whole.txt)" 100
[ "$(grep polyline whole.svg | tr -cd , | wc -c)" = 40 ] || fail "the plot lacks two curves of 20 steps"

# Stopped within the first epoch, and resumed with another number of threads.
train --checkpoint parts.safetensors --stop-after 7 >/dev/null
WK_THREADS=3 train --checkpoint parts.safetensors --resume --plot parts.svg >/dev/null
cmp whole.safetensors parts.safetensors || fail "resuming changed the result"
cmp whole.svg parts.svg || fail "resuming changed the plot"
[ ${#launcher[@]} = 0 ] || exit 0

train --bf16 | tee bf16.txt
expect_between 25 "$(accuracy bf16.txt)" 100

expect_error "needs a --checkpoint" train --resume
expect_error "missing.safetensors" train --resume --checkpoint missing.safetensors
expect_error "no checkpoint of this training: notes/losses" train --epochs 3 --resume --checkpoint whole.safetensors
expect_error "fewer examples than one batch" train --batch 81
expect_error "cannot write missing/loss.svg" train --stop-after 1 --plot missing/loss.svg
expect_error "cannot open ./train-images" "$fashion" .
cp $data/train-labels-idx1-ubyte.gz train-images-idx3-ubyte.gz
expect_error "not an IDX file" "$fashion" .
head -c 5000 $data/train-images-idx3-ubyte.gz >train-images-idx3-ubyte.gz
expect_error "cut short" "$fashion" .
