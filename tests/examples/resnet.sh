#!/usr/bin/env bash
# What the program says about bad input. test_resnet.py judges its results, with the published weights.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
resnet=$1 other_model=$2

printf 'P5 2 2 255 dark' >picture.pgm
printf '\x89PNG\r\n\x1a\n' >short.png
expect_error "give a model's folder" "$resnet" picture.pgm
expect_error "cannot open missing.jpg" "$resnet" . missing.jpg
expect_error "cannot read short.png as a JPEG or PNG" "$resnet" . short.png
expect_error "model.safetensors" "$resnet" . picture.pgm
expect_error "holds no ResNet-18" "$resnet" "$other_model" picture.pgm
