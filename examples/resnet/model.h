/* ResNet-18, with the weights' names of timm and torchvision. */
#pragma once

#include <wick.h>

/* Reads model.safetensors from a Hugging Face folder. */
wk_dict *load_resnet(const char *folder, wk_dtype dtype, wk_device *device);

/* Normalized images, [batch, 3, height, width] -> a score for each class, [batch, classes] */
wk_tensor *resnet_logits(wk_dict *weights, wk_tensor *images);
