/* The backends that registry.c offers. */
#pragma once

#include "kernel/backend.h"

extern const wk_backend wk_cpu_backend, wk_reference_backend, wk_cuda_backend, wk_webgpu_backend;
