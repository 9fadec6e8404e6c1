/* The cpu backend's function for each family of kernels. Their results do not depend on the number of
 * threads. Memory beyond the stack comes from wk_buffer_allocate_scratch, before the threads start. */
#pragma once

#include "kernel/device.h"

bool wk_cpu_program(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_holds_rows(int64_t rows, int64_t columns);
bool wk_cpu_copy(wk_device *device, const wk_kernel *kernel); /* never fails */
bool wk_cpu_gather(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_scatter(wk_device *device, const wk_kernel *kernel); /* never fails */
bool wk_cpu_scan(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_sort(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_matmul(wk_device *device, const wk_kernel *kernel);

bool wk_cpu_accepts_quantized_matmul(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_quantized_matmul(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_accepts_attention(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_attention(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_accepts_convolution(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_convolution(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_accepts_pooling(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_pooling(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_accepts_extreme(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_extreme(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_accepts_resample(wk_device *device, const wk_kernel *kernel);
bool wk_cpu_resample(wk_device *device, const wk_kernel *kernel);
