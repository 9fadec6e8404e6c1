/* Submitting costs several dispatches' worth of time, so commands are gathered in a batch. The caller of
 * these has entered the device. */
#pragma once

#include "backends/webgpu/context.h"

/* The batch's compute pass; or its encoder, with no pass open. */
void *wk_webgpu_pass(wk_webgpu *gpu);
void *wk_webgpu_encoder(wk_webgpu *gpu);

/* Finds room for a dispatch's arguments, in the next batch if need be. Gives their offset. */
size_t wk_webgpu_reserve_arguments(wk_webgpu *gpu, size_t bytes);

void wk_webgpu_submit(wk_webgpu *gpu);

/* Submits, and waits for all work. */
void wk_webgpu_finish(wk_webgpu *gpu);
