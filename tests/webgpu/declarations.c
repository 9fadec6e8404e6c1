/* Compiles only if the backend's declarations agree with wgpu-native's headers. */
#include <wgpu.h>

#include "backends/webgpu/wgpu.h"

/* The headers' flags are variables, whose values only the optimizer knows: a call of this must not remain. */
void differs(void) __attribute__((error("a constant differs")));
void check_constants(void);

#define SAME(ours, theirs) ((uint64_t)WK_WGPU_##ours == (uint64_t)WGPU##theirs ? (void)0 : differs())

void check_constants(void) {
    SAME(SUCCESS, Status_Success);
    SAME(SUCCESS, MapAsyncStatus_Success);
    SAME(SUCCESS, RequestDeviceStatus_Success);
    SAME(ADAPTER_TYPE_DISCRETE_GPU, AdapterType_DiscreteGPU);
    SAME(ADAPTER_TYPE_CPU, AdapterType_CPU);
    SAME(BINDING_UNIFORM, BufferBindingType_Uniform);
    SAME(BINDING_STORAGE, BufferBindingType_Storage);
    SAME(CALLBACK_SPONTANEOUS, CallbackMode_AllowSpontaneous);
    SAME(ERROR_OUT_OF_MEMORY, ErrorType_OutOfMemory);
    SAME(FEATURE_SHADER_F64, NativeFeature_ShaderF64);
    SAME(FEATURE_SHADER_INT64, NativeFeature_ShaderInt64);
    SAME(INSTANCE_BACKEND_PRIMARY, InstanceBackend_Primary);
    SAME(INSTANCE_DISCARD_LABELS, InstanceFlag_DiscardHalLabels);
    SAME(MAP_READ, MapMode_Read);
    SAME(STAGE_COMPUTE, ShaderStage_Compute);
    SAME(TYPE_WGSL_SOURCE, SType_ShaderSourceWGSL);
    SAME(TYPE_INSTANCE_EXTRAS, SType_InstanceExtras);
    SAME(USAGE_MAP_READ, BufferUsage_MapRead);
    SAME(USAGE_COPY_SOURCE, BufferUsage_CopySrc);
    SAME(USAGE_COPY_TARGET, BufferUsage_CopyDst);
    SAME(USAGE_UNIFORM, BufferUsage_Uniform);
    SAME(USAGE_STORAGE, BufferUsage_Storage);
}

#define FIELD(ours, our_field, theirs, their_field)                                                          \
    _Static_assert(sizeof(wk_wgpu_##ours) == sizeof(WGPU##theirs) &&                                         \
                       offsetof(wk_wgpu_##ours, our_field) == offsetof(WGPU##theirs, their_field),           \
                   #theirs "." #their_field)
FIELD(text, length, StringView, length);
FIELD(chain, type, ChainedStruct, sType);
FIELD(instance_extras, backends, InstanceExtras, backends);
FIELD(instance_extras, flags, InstanceExtras, flags);
FIELD(instance_descriptor, next, InstanceDescriptor, nextInChain);
FIELD(adapter_info, device, AdapterInfo, device);
FIELD(adapter_info, description, AdapterInfo, description);
FIELD(adapter_info, type, AdapterInfo, adapterType);
FIELD(limits, storage_buffers, Limits, maxStorageBuffersPerShaderStage);
FIELD(limits, storage_binding_bytes, Limits, maxStorageBufferBindingSize);
FIELD(limits, uniform_alignment, Limits, minUniformBufferOffsetAlignment);
FIELD(limits, buffer_bytes, Limits, maxBufferSize);
FIELD(on_loss, call, DeviceLostCallbackInfo, callback);
FIELD(on_error, call, UncapturedErrorCallbackInfo, callback);
FIELD(on_device, call, RequestDeviceCallbackInfo, callback);
FIELD(on_map, call, BufferMapCallbackInfo, callback);
FIELD(head, label, ShaderModuleDescriptor, label);
FIELD(device_descriptor, features, DeviceDescriptor, requiredFeatures);
FIELD(device_descriptor, limits, DeviceDescriptor, requiredLimits);
FIELD(device_descriptor, on_loss, DeviceDescriptor, deviceLostCallbackInfo);
FIELD(device_descriptor, on_error, DeviceDescriptor, uncapturedErrorCallbackInfo);
FIELD(buffer_descriptor, usage, BufferDescriptor, usage);
FIELD(buffer_descriptor, bytes, BufferDescriptor, size);
FIELD(wgsl_source, code, ShaderSourceWGSL, code);
FIELD(list, items, BindGroupLayoutDescriptor, entries);
FIELD(list, items, PipelineLayoutDescriptor, bindGroupLayouts);
FIELD(slot, stages, BindGroupLayoutEntry, visibility);
FIELD(slot, type, BindGroupLayoutEntry, buffer.type);
FIELD(slot, least_bytes, BindGroupLayoutEntry, buffer.minBindingSize);
FIELD(binding, buffer, BindGroupEntry, buffer);
FIELD(binding, offset, BindGroupEntry, offset);
FIELD(binding, bytes, BindGroupEntry, size);
FIELD(group_descriptor, layout, BindGroupDescriptor, layout);
FIELD(group_descriptor, bindings, BindGroupDescriptor, entries);
FIELD(pipeline_descriptor, layout, ComputePipelineDescriptor, layout);
FIELD(pipeline_descriptor, module, ComputePipelineDescriptor, compute.module);
FIELD(pipeline_descriptor, entry, ComputePipelineDescriptor, compute.entryPoint);
FIELD(future, id, Future, id);

#define EXISTS(result, name, ...) _Static_assert(sizeof &wgpu##name == sizeof wk_wgpu.name, #name);
WK_WGPU_FUNCTIONS(EXISTS)
