#include "backends/webgpu/batch.h"

static void end_pass(wk_webgpu_batch *batch) {
    if (!batch->pass) return;
    wk_wgpu.ComputePassEncoderEnd(batch->pass);
    wk_wgpu.ComputePassEncoderRelease(batch->pass);
    batch->pass = NULL;
}

void *wk_webgpu_encoder(wk_webgpu *gpu) {
    end_pass(&gpu->batch);
    if (!gpu->batch.encoder) gpu->batch.encoder = wk_wgpu.DeviceCreateCommandEncoder(gpu->device, NULL);
    return gpu->batch.encoder;
}

void *wk_webgpu_pass(wk_webgpu *gpu) {
    if (!gpu->batch.pass)
        gpu->batch.pass = wk_wgpu.CommandEncoderBeginComputePass(wk_webgpu_encoder(gpu), NULL);
    return gpu->batch.pass;
}

size_t wk_webgpu_reserve_arguments(wk_webgpu *gpu, size_t bytes) {
    size_t offset = (size_t)wk_round_up((int64_t)gpu->batch.argument_bytes, (int64_t)gpu->argument_alignment);
    if (offset + bytes > WK_WEBGPU_BATCH_BYTES) {
        wk_webgpu_submit(gpu);
        offset = 0;
    }
    gpu->batch.argument_bytes = offset + bytes;
    return offset;
}

/* Waiting for an old batch bounds the memory that those in flight hold. */
static void send(wk_webgpu *gpu, void *commands) {
    uint64_t *submission = &gpu->submissions[gpu->batch.number % WK_WEBGPU_BATCHES_IN_FLIGHT];
    if (*submission) wk_wgpu.DevicePoll(gpu->device, true, submission);
    if (!wk_webgpu_has_failed()) *submission = wk_wgpu.QueueSubmitForIndex(gpu->queue, 1, &commands);
}

/* wgpu-native aborts if it is given commands in which it has found an error. They are dropped instead, and
 * since tensors then hold wrong values, the device is given up. */
void wk_webgpu_submit(wk_webgpu *gpu) {
    wk_webgpu_batch *batch = &gpu->batch;
    if (!batch->encoder && !batch->uploaded_bytes) return;
    if (batch->argument_bytes)
        wk_wgpu.QueueWriteBuffer(gpu->queue, gpu->argument_buffer, 0, batch->arguments,
                                 batch->argument_bytes);
    void *commands = wk_wgpu.CommandEncoderFinish(wk_webgpu_encoder(gpu), NULL);
    if (!wk_webgpu_has_failed()) send(gpu, commands);
    if (wk_webgpu_has_failed()) wk_webgpu_give_up(gpu, "its work failed");
    wk_wgpu.CommandBufferRelease(commands);
    wk_wgpu.CommandEncoderRelease(batch->encoder);
    batch->encoder = NULL;
    batch->dispatches = 0;
    batch->argument_bytes = batch->uploaded_bytes = 0;
    batch->number++;
}

void wk_webgpu_finish(wk_webgpu *gpu) {
    wk_webgpu_submit(gpu);
    if (!wk_webgpu_has_failed()) wk_wgpu.DevicePoll(gpu->device, true, NULL);
}
