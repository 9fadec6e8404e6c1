/* A small convolutional network for Fashion-MNIST. */
#pragma once

#include <wick.h>

enum { SIDE = 28, CLASSES = 10 };

typedef struct {
    bool training;  /* batch norm uses the batch's statistics, and moves its own */
    double dropout; /* in training */
} cnn_mode;

/* Random f32 weights, which are tracked, and batch norm's statistics, which are not. */
wk_dict *new_cnn(wk_device *device);

/* [batch, 1, SIDE, SIDE] -> a score for each class, [batch, CLASSES]. It computes in the images' dtype. */
wk_tensor *cnn_logits(wk_dict *net, wk_tensor *images, cnn_mode mode);
