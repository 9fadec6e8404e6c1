#!/usr/bin/env bash
# What the program says about bad input. test_resnet.py judges its results, with the published weights.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
resnet=$1 heat=$2 other_model=$3

"$heat" picture.png >/dev/null 2>&1
head -c 200 picture.png >short.png
expect_error "give a model's folder" "$resnet" picture.png
expect_error "cannot open missing.jpg" "$resnet" . missing.jpg
expect_error "cannot read short.png as a JPEG or PNG" "$resnet" . short.png
expect_error "model.safetensors" "$resnet" . picture.png
expect_error "holds no ResNet-18" "$resnet" "$other_model" picture.png
