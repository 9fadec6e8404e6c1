/* A kernel in words. The text has nothing that JSON would need escaped. */
#pragma once

#include "kernel/kernel.h"

typedef struct {
    char name[48];                                   /* "mul tanh sum", or the family's */
    char operations[512], inputs[384], outputs[128]; /* each cut short if it is longer */
    int64_t bytes;                                   /* that it must read and write, counting each once */
} wk_kernel_summary;

void wk_summarize(const wk_kernel *kernel, wk_kernel_summary *summary);
