#!/usr/bin/env bash
# shellcheck source=tests/cli/checks.sh
source "$(dirname "$0")/checks.sh"

wick 0 graph step.graph
said "digraph" "mul" "f32[2]"
wick 0 inspect step.graph
said "wick.graph = "

wick 0 run step.graph named.npz -o out.safetensors
said "out.safetensors: 2 tensors"
wick 0 diff out.safetensors want.npz
wick 0 run step.graph ordered.npz --output out.npz --device reference
said "run on reference"
wick 0 diff out.npz want.npz

wick 2 run step.graph named.npz
said "-o OUTPUTS"
wick 3 run model.safetensors named.npz -o none.npz
said "no graph"
wick 3 graph weight.npy
said "no graph"
wick 4 run step.graph named.npz -o none.npz --device abacus
said "abacus"
wick 5 run step.graph weight.npy -o none.npz
said "has no input_0, a tensor of f32[2]" "takes 2 inputs and 1 of state"
wick 5 run step.graph misplaced.npz -o none.npz
said "has no input_1"
wick 5 run step.graph model.safetensors -o none.npz
said 'input_0 is f32[2], but "weight" is f32[2, 3]'
wick 5 run step.graph outside.npz -o none.npz
said "select" "2"
[ ! -e none.npz ] || fail "a run that failed wrote a file"
