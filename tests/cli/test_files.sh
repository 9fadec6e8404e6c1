#!/usr/bin/env bash
# shellcheck source=tests/cli/checks.sh
source "$(dirname "$0")/checks.sh"

wick 0 inspect model.safetensors
said "name dtype shape size weight f32 [2, 3] 24 B ids i64 [2] 16 B odd" "3 tensors, 12 elements, 56 B" "format = pt"
wick 0 inspect --stats model.safetensors
said "24 B 1 7 3.6667 0 0 ██ █ ██ █ ids" "-1 9223372036854775807" "1e+05 1e+05 1e+05 2 1"
wick 0 inspect model.safetensors --json --stats
said '"metadata": { "format": "pt" }' '"name": "weight", "dtype": "f32", "shape": [ 2, 3 ], "bytes": 24' \
    '"max": 9223372036854775807' '"nan": 2, "inf": 1' '"histogram": [ 1, 1, 0, 1, 0, 1, 1, 0, 0, 1 ]'

controls='[\x00-\x09\x0b-\x1f]|\xc2\x9b|\xe2\x80\xae'
wick 0 inspect --stats hostile.safetensors
said_nothing_like "$controls"
said '\x1b]0;x\x07"\xc2\x9b\xe2\x80\xae\x0aé%s f32 [0, 3] 0 B - - - 0 0 -' '\x1b[2J = \x07\x0a'
wick 0 inspect --json --stats hostile.safetensors
said_nothing_like "$controls"
said '"\u001B]0;x\u0007\"\u009B\u202E\n\u00E9%s"' '"min": null'
wick 1 diff hostile.safetensors other.npz
said_nothing_like "$controls"
cp weight.npy $'caf\xe9.npy'
wick 0 inspect --json $'caf\xe9.npy'
said '"name": "caf\\xe9"'

wick 0 diff model.safetensors model.safetensors
said "no difference in 3 tensors"
wick 1 diff model.safetensors other.npz
said "weight: 1 of 6 elements differ; most at [1, 0], by 0.5: 4 and 4.5" "odd: only in model.safetensors" \
    "by 1: 9223372036854775807 and 9223372036854775806" "extra: only in other.npz" "differences in 4 of 4 tensors"
wick 1 diff model.safetensors other.npz --rtol 0.11
said "differences in 3 of 4"
wick 1 diff model.safetensors other.npz --rtol 0.12
said "differences in 2 of 4"
wick 1 diff model.safetensors other.npz --atol 0.5
said "differences in 3 of 4"
wick 1 diff model.safetensors reshaped.npz --rtol 1
said "the shapes are [2, 3] and [3, 2]" "odd: 2 of 4 elements"

wick 0 convert model.safetensors model.npz --compress
said 'warning: the metadata "format" is left out'
wick 0 diff model.safetensors model.npz
wick 0 convert model.safetensors half.safetensors --dtype f16
said '"odd" has 1 element that f16 cannot hold' "2 cast to f16"
wick 0 inspect half.safetensors
said "weight f16" "ids i64" "format = pt"
wick 0 convert model.npz model.npz --dtype i32
said '"ids" has 1 element that i32 cannot hold' "1 cast to i32"
wick 0 convert weight.npy bytes.npy --dtype u8
said_nothing_like warning
wick 1 diff weight.npy bytes.npy
said "the dtypes are f32 and u8"
wick 0 diff weight.npy bytes.npy --atol 0

wick 0 convert model.safetensors q.safetensors --quantize q4s
said "1 quantized"
wick 0 inspect q.safetensors --stats
said "weight f32 q4s:f32 [2, 3] 12 B 1 7" "odd f32 [4]"
wick 0 diff q.safetensors model.safetensors --atol 0
wick 5 convert q.safetensors q.npz
said '"weight" is quantized'
wick 0 convert q.safetensors q.npz --dtype f32
wick 0 diff q.npz model.safetensors
wick 5 convert model.safetensors q.safetensors --quantize q8s:2x2x2
said '"weight": ' "more dimensions"
