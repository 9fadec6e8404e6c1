/* The parts of wgpu-native that the backend uses. They are declared here and loaded at run time, so that
 * Wick builds and runs without it. Handles are `void *`, and enums and bools are uint32_t. */
#pragma once

#include "base/common.h"

/* Each major version lays its structs out anew. */
enum { WK_WGPU_MAJOR = 27 };

enum {
    WK_WGPU_SUCCESS = 1,
    WK_WGPU_ADAPTER_TYPE_DISCRETE_GPU = 1,
    WK_WGPU_ADAPTER_TYPE_CPU = 3,
    WK_WGPU_BINDING_UNIFORM = 2,
    WK_WGPU_BINDING_STORAGE = 3,
    WK_WGPU_CALLBACK_SPONTANEOUS = 3,
    WK_WGPU_ERROR_OUT_OF_MEMORY = 3,
    WK_WGPU_FEATURE_SHADER_F64 = 0x3001D,
    WK_WGPU_FEATURE_SHADER_INT64 = 0x30026,
    WK_WGPU_INSTANCE_BACKEND_PRIMARY = 0x2D,
    WK_WGPU_INSTANCE_DISCARD_LABELS = 4,
    WK_WGPU_MAP_READ = 1,
    WK_WGPU_STAGE_COMPUTE = 4,
    WK_WGPU_TYPE_WGSL_SOURCE = 2,
    WK_WGPU_TYPE_INSTANCE_EXTRAS = 0x30006,
    WK_WGPU_USAGE_MAP_READ = 1,
    WK_WGPU_USAGE_COPY_SOURCE = 4,
    WK_WGPU_USAGE_COPY_TARGET = 8,
    WK_WGPU_USAGE_UNIFORM = 0x40,
    WK_WGPU_USAGE_STORAGE = 0x80,
};

typedef struct {
    const char *data;
    size_t length;
} wk_wgpu_text;

/* Text that is left out. */
#define WK_WGPU_NO_TEXT ((wk_wgpu_text){NULL, SIZE_MAX})

typedef struct {
    const void *next;
    uint32_t type;
} wk_wgpu_chain;

typedef struct {
    wk_wgpu_chain chain;
    uint64_t backends, flags, unused[7];
} wk_wgpu_instance_extras;

typedef struct {
    const void *next;
    uint64_t unused[3];
} wk_wgpu_instance_descriptor;

typedef struct {
    void *next;
    wk_wgpu_text vendor, architecture, device, description;
    uint32_t backend, type, vendor_id, device_id;
} wk_wgpu_adapter_info;

typedef struct {
    void *next;
    uint32_t for_textures_and_groups[11], storage_buffers, for_textures_and_uniforms[2];
    uint64_t uniform_binding_bytes, storage_binding_bytes;
    uint32_t uniform_alignment, storage_alignment, vertex_buffers;
    uint64_t buffer_bytes;
    uint32_t for_drawing[5], shared_bytes, threads, threads_along[3], groups_along;
} wk_wgpu_limits;

typedef struct {
    const void *next;
    uint32_t mode;
    void (*call)(void *const *device, uint32_t reason, wk_wgpu_text message, void *user, void *other);
    void *user, *other;
} wk_wgpu_on_loss;

typedef struct {
    const void *next;
    void (*call)(void *const *device, uint32_t type, wk_wgpu_text message, void *user, void *other);
    void *user, *other;
} wk_wgpu_on_error;

typedef struct {
    const void *next;
    uint32_t mode;
    void (*call)(uint32_t status, void *device, wk_wgpu_text message, void *user, void *other);
    void *user, *other;
} wk_wgpu_on_device;

typedef struct {
    const void *next;
    uint32_t mode;
    void (*call)(uint32_t status, wk_wgpu_text message, void *user, void *other);
    void *user, *other;
} wk_wgpu_on_map;

typedef struct {
    const void *next;
    wk_wgpu_text label;
} wk_wgpu_head;

typedef struct {
    wk_wgpu_head head;
    size_t feature_count;
    const uint32_t *features;
    const wk_wgpu_limits *limits;
    wk_wgpu_head queue;
    wk_wgpu_on_loss on_loss;
    wk_wgpu_on_error on_error;
} wk_wgpu_device_descriptor;

typedef struct {
    wk_wgpu_head head;
    uint64_t usage, bytes;
    uint32_t mapped;
} wk_wgpu_buffer_descriptor;

typedef struct {
    wk_wgpu_chain chain;
    wk_wgpu_text code;
} wk_wgpu_wgsl_source;

/* Describes a bind group's layout by its slots, or a pipeline's layout by those of its groups. */
typedef struct {
    wk_wgpu_head head;
    size_t count;
    const void *items;
} wk_wgpu_list;

typedef struct {
    const void *next;
    uint32_t binding;
    uint64_t stages;
    const void *buffer_next;
    uint32_t type, has_dynamic_offset;
    uint64_t least_bytes, for_textures[8];
} wk_wgpu_slot;

typedef struct {
    const void *next;
    uint32_t binding;
    void *buffer;
    uint64_t offset, bytes;
    void *for_textures[2];
} wk_wgpu_binding;

typedef struct {
    wk_wgpu_head head;
    void *layout;
    size_t count;
    const wk_wgpu_binding *bindings;
} wk_wgpu_group_descriptor;

typedef struct {
    wk_wgpu_head head;
    void *layout;
    const void *stage_next;
    void *module;
    wk_wgpu_text entry;
    size_t constant_count;
    const void *constants;
} wk_wgpu_pipeline_descriptor;

typedef struct {
    uint64_t id;
} wk_wgpu_future;

/* clang-format off */
/*    result          name after "wgpu", parameters */
#define WK_WGPU_FUNCTIONS(X)                                                                                \
    X(uint32_t,       GetVersion, void)                                                                     \
    X(void *,         CreateInstance, const wk_wgpu_instance_descriptor *)                                  \
    X(size_t,         InstanceEnumerateAdapters, void *instance, const void *options, void **adapters)      \
    X(uint32_t,       AdapterGetInfo, void *adapter, wk_wgpu_adapter_info *)                                \
    X(void,           AdapterInfoFreeMembers, wk_wgpu_adapter_info)                                         \
    X(uint32_t,       AdapterGetLimits, void *adapter, wk_wgpu_limits *)                                    \
    X(uint32_t,       AdapterHasFeature, void *adapter, uint32_t feature)                                   \
    X(wk_wgpu_future, AdapterRequestDevice, void *, const wk_wgpu_device_descriptor *, wk_wgpu_on_device)   \
    X(void *,         DeviceGetQueue, void *device)                                                         \
    X(uint32_t,       DevicePoll, void *device, uint32_t wait, const uint64_t *submission)                  \
    X(void *,         DeviceCreateBuffer, void *device, const wk_wgpu_buffer_descriptor *)                  \
    X(void *,         DeviceCreateShaderModule, void *device, const wk_wgpu_head *)                         \
    X(void *,         DeviceCreateBindGroupLayout, void *device, const wk_wgpu_list *)                      \
    X(void *,         DeviceCreatePipelineLayout, void *device, const wk_wgpu_list *)                       \
    X(void *,         DeviceCreateComputePipeline, void *device, const wk_wgpu_pipeline_descriptor *)       \
    X(void *,         DeviceCreateBindGroup, void *device, const wk_wgpu_group_descriptor *)                \
    X(void *,         DeviceCreateCommandEncoder, void *device, const void *descriptor)                     \
    X(void *,         CommandEncoderBeginComputePass, void *encoder, const void *descriptor)                \
    X(void,           CommandEncoderCopyBufferToBuffer, void *encoder, void *from, uint64_t from_offset,    \
                      void *to, uint64_t to_offset, uint64_t bytes)                                         \
    X(void *,         CommandEncoderFinish, void *encoder, const void *descriptor)                          \
    X(void,           ComputePassEncoderSetPipeline, void *pass, void *pipeline)                            \
    X(void,           ComputePassEncoderSetBindGroup, void *pass, uint32_t index, void *group,              \
                      size_t offset_count, const uint32_t *offsets)                                         \
    X(void,           ComputePassEncoderDispatchWorkgroups, void *pass, uint32_t x, uint32_t y, uint32_t z) \
    X(void,           ComputePassEncoderEnd, void *pass)                                                    \
    X(void,           QueueWriteBuffer, void *queue, void *to, uint64_t offset, const void *, size_t bytes) \
    X(uint64_t,       QueueSubmitForIndex, void *queue, size_t count, void *const *commands)                \
    X(wk_wgpu_future, BufferMapAsync, void *, uint64_t mode, size_t offset, size_t bytes, wk_wgpu_on_map)   \
    X(const void *,   BufferGetConstMappedRange, void *buffer, size_t offset, size_t bytes)                 \
    X(void,           BufferUnmap, void *buffer)                                                            \
    X(void,           BindGroupRelease, void *)                                                             \
    X(void,           BindGroupLayoutRelease, void *)                                                       \
    X(void,           BufferRelease, void *)                                                                \
    X(void,           CommandBufferRelease, void *)                                                         \
    X(void,           CommandEncoderRelease, void *)                                                        \
    X(void,           ComputePassEncoderRelease, void *)                                                    \
    X(void,           ComputePipelineRelease, void *)                                                       \
    X(void,           DeviceRelease, void *)                                                                \
    X(void,           PipelineLayoutRelease, void *)                                                        \
    X(void,           QueueRelease, void *)                                                                 \
    X(void,           ShaderModuleRelease, void *)
/* clang-format on */

extern struct wk_wgpu_functions {
#define WK_POINTER_(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    WK_WGPU_FUNCTIONS(WK_POINTER_)
#undef WK_POINTER_
} wk_wgpu;

typedef struct {
    void *handle;
    uint32_t type;
    char name[96];
} wk_wgpu_adapter;

/* Loads the library and finds the adapters, once. Gives NULL, or what is missing. */
const char *wk_wgpu_load(void);

/* The adapters, GPUs first. */
int wk_wgpu_adapter_count(void);
const wk_wgpu_adapter *wk_wgpu_adapter_at(int index);

/* Whether it was loaded before a fork. */
bool wk_wgpu_is_inherited(void);
