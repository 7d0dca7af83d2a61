/* The ABI between Intarsia and a backend in a shared library. It is C, and a plug-in does not link against Intarsia: it
 * exports `intarsia_plugin`, which returns a function table.
 *
 * Unless documented otherwise, each function may be called concurrently, its pointer arguments are valid only during
 * the call, and it must not throw. The library stays loaded while any object that it created exists. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "intarsia/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Incremented on any change here, except for members appended to IntarsiaPlugin or IntarsiaPluginBuilder. */
#define INTARSIA_PLUGIN_VERSION 1

typedef enum IntarsiaPluginStatus {
  INTARSIA_PLUGIN_OK,
  INTARSIA_PLUGIN_FAILED,
  INTARSIA_PLUGIN_OUT_OF_MEMORY,
  INTARSIA_PLUGIN_IO_ERROR /* Such as an unwritable cache. Aborts the load; no other backend is tried. */
} IntarsiaPluginStatus;

/* Receives the error message of a function that fails. */
typedef struct IntarsiaPluginMessage {
  char text[512];
} IntarsiaPluginMessage;

/* ---- Graphs ---- */

/* The id of an omitted optional input. */
#define INTARSIA_PLUGIN_NO_TENSOR UINT32_MAX

/* Contiguous and row-major. Before `lower`, a dimension or the rank may be -1 (unknown). */
typedef struct IntarsiaPluginTensor {
  uint32_t id; /* The same wherever the tensor appears in one call. */
  IntarsiaDataType dtype;
  int64_t rank;
  const int64_t* shape;
  const void* value;  /* Null unless the value is already known. May be unaligned. */
  size_t scale_count; /* Zero if not quantized. Otherwise real = scale * (quantized - zero_point). */
  const float* scales;
  const int32_t* zero_points;
  int64_t quantization_axis;
} IntarsiaPluginTensor;

/* One of the three arrays holds `count` values. A scalar is an array of length 1. */
typedef struct IntarsiaPluginAttribute {
  const char* name;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* const* strings;
} IntarsiaPluginAttribute;

/* A node of the optimized graph; `intarsia inspect` shows the same names and attributes. */
typedef struct IntarsiaPluginNode {
  uint32_t id;        /* The same in `check`, `prepare` and `lower`. */
  const char* domain; /* Null unless the operator is a custom one. */
  const char* op;
  const IntarsiaPluginAttribute* attributes;
  size_t attribute_count;
  const IntarsiaPluginTensor* inputs;
  size_t input_count;
  const IntarsiaPluginTensor* outputs;
  size_t output_count;
} IntarsiaPluginNode;

/* ---- Custom operators ---- */

#define INTARSIA_PLUGIN_MAX_RANK 16

typedef struct IntarsiaPluginType {
  IntarsiaDataType dtype;
  int64_t rank;
  int64_t shape[INTARSIA_PLUGIN_MAX_RANK];
} IntarsiaPluginType;

typedef struct IntarsiaPluginOperator {
  const char* domain;
  const char* op;
  /* Bit i is set if the value of input i determines an output's shape. */
  uint64_t shape_inputs;
  /* Validates `node` and writes one type per output; `node->outputs` are as the file declares them. Every input has a
   * rank. An output dimension may be -1 only while an input dimension is, or a value in `shape_inputs` is null. */
  IntarsiaPluginStatus (*infer)(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginType* outputs,
                                IntarsiaPluginMessage* error);
} IntarsiaPluginOperator;

/* ---- Memory ---- */

enum { INTARSIA_PLUGIN_HOST_MEMORY = 1, INTARSIA_PLUGIN_FILE_DESCRIPTOR = 2, INTARSIA_PLUGIN_DEVICE_BUFFER = 4 };
enum { INTARSIA_PLUGIN_READ = 1, INTARSIA_PLUGIN_WRITE = 2 };

/* Memory that a factory allocated or imported. */
typedef struct IntarsiaPluginBlock {
  void* object;         /* Opaque, owned by the plug-in. */
  void* host_address;   /* Null unless the CPU may access the bytes at any time without mapping. */
  void* device_buffer;  /* The exportable buffer, such as a cl_mem, or null. */
  size_t device_offset; /* Offset in `device_buffer`. Aliasing blocks report one buffer, for overlap checks. */
} IntarsiaPluginBlock;

/* Externally owned memory. Its source, size and alignment have been validated. */
typedef struct IntarsiaPluginExternal {
  uint32_t source;
  void* address; /* The first byte in host memory, or a device's buffer. */
  int descriptor;
  size_t offset; /* Within a file or a device's buffer. */
  size_t size;
  int read_only;
} IntarsiaPluginExternal;

typedef struct IntarsiaPluginFactory {
  const char* id;
  size_t alignment;        /* Of each allocation, and of each tensor in an arena. A power of two. */
  size_t import_alignment; /* A power of two. */
  uint32_t import_sources;
  int exports_host_memory; /* Whether other backends may use `host_address` instead of a copy. */

  /* `size` is never zero. */
  IntarsiaPluginStatus (*allocate)(void* backend, size_t size, IntarsiaPluginBlock* block,
                                   IntarsiaPluginMessage* error);
  /* Optional: without it, the steps see imported host memory and files by their host address. */
  IntarsiaPluginStatus (*import_memory)(void* backend, const IntarsiaPluginExternal* memory, IntarsiaPluginBlock* block,
                                        IntarsiaPluginMessage* error);
  /* Releases a block from `allocate` or `import_memory`. May be called after `release_memory`. */
  void (*release)(void* backend, const IntarsiaPluginBlock* block);

  /* For blocks without a host address. A non-blocking mapping is ready after `wait`, which is optional. Bytes that are
   * mapped for writing but not written keep their values. */
  IntarsiaPluginStatus (*map)(void* backend, void* object, size_t offset, size_t size, uint32_t access, int blocking,
                              void** address, IntarsiaPluginMessage* error);
  IntarsiaPluginStatus (*wait)(void* backend, void* object, IntarsiaPluginMessage* error);
  void (*unmap)(void* backend, void* object, void* address);
} IntarsiaPluginFactory;

/* A buffer to place, live over the steps [start, end). */
typedef struct IntarsiaPluginLifetime {
  int64_t start;
  int64_t end;
  size_t size;
  size_t alignment;
} IntarsiaPluginLifetime;

typedef struct IntarsiaPluginPlace {
  size_t bin; /* Less than the buffer count. */
  size_t offset;
} IntarsiaPluginPlace;

typedef struct IntarsiaPluginStrategy {
  const char* name;
  int single_axis; /* Whether every offset is zero. */
  /* Writes one element of `placements` per buffer. The result is validated. */
  IntarsiaPluginStatus (*pack)(void* backend, const IntarsiaPluginLifetime* buffers, size_t count,
                               IntarsiaPluginPlace* placements, IntarsiaPluginMessage* error);
} IntarsiaPluginStrategy;

/* ---- Programs ---- */

/* The user's load options. */
typedef struct IntarsiaPluginOptions {
  const char* precision; /* "fp32" means the file's own types. A plug-in may ignore an unsupported value. */
  const char* cache_dir; /* Directory for cached artifacts, which may not exist yet. Empty if unset. */
} IntarsiaPluginOptions;

/* One call of `run`. A tensor is live from the first step that references it to the last. */
typedef struct IntarsiaPluginStep {
  const char* kernel;    /* A display name. */
  const uint32_t* nodes; /* The ids of the nodes that it computes. */
  size_t node_count;
  const uint32_t* inputs; /* Tensor ids. Inputs must not be written. */
  size_t input_count;
  const uint32_t* outputs;
  size_t output_count;
  size_t scratch_size;   /* Bytes of the arena that it needs while it runs. */
  const void* arguments; /* Copied and passed to `run`. May point into the partition and into kept objects. */
  size_t arguments_size;
} IntarsiaPluginStep;

/* The interface through which `lower` adds steps. If any call fails, lowering fails, whatever `lower` returns. */
typedef struct IntarsiaPluginBuilder {
  size_t size; /* The size of this struct in the host. */
  void* host;
  /* Whether a tensor that these nodes compute is used after them, so that some step must write all of it. */
  int (*escapes)(void* host, uint32_t tensor);
  /* Adds an intermediate tensor of `size` bytes for use between steps, and returns its id. */
  uint32_t (*add_temporary)(void* host, size_t size);
  /* Makes `tensor` alias the start of `source`. `tensor` must not escape or be referenced by an earlier step. */
  IntarsiaPluginStatus (*add_view)(void* host, uint32_t tensor, uint32_t source);
  IntarsiaPluginStatus (*add_step)(void* host, const IntarsiaPluginStep* step);
  /* Calls `release(object)` when the subsequent steps are destroyed, or immediately if this call fails. */
  IntarsiaPluginStatus (*keep)(void* host, void* object, void (*release)(void* object));
} IntarsiaPluginBuilder;

/* A tensor's location in one run. Bytes outside it must not be accessed. */
typedef struct IntarsiaPluginBuffer {
  void* host_address; /* Of the tensor, if it is in host memory. */
  void* object;       /* Of the containing block, if one of the plug-in's factories created it. */
  size_t offset;      /* Within that block. */
  size_t size;
} IntarsiaPluginBuffer;

/* ---- The function table ---- */

typedef struct IntarsiaPluginDevice {
  const char* name;
  const char* kind; /* "gpu", "accelerator" or "cpu". */
  const char* driver;
  size_t memory;
} IntarsiaPluginDevice;

/* `check`, `lower` and `run` are required. The other members may be zero. The table and everything that it points to
 * must stay valid while the library is loaded. */
typedef struct IntarsiaPlugin {
  size_t size;      /* sizeof(IntarsiaPlugin) */
  uint32_t version; /* INTARSIA_PLUGIN_VERSION */
  const char* id;   /* Its name in the `backends` option. */

  /* Called once per runtime. `destroy` is the last call. */
  IntarsiaPluginStatus (*create)(void** backend, IntarsiaPluginMessage* error);
  void (*destroy)(void* backend);

  /* Succeeds if the plug-in supports `node` for any values of its free dimensions. To reject it, returns
   * INTARSIA_PLUGIN_FAILED with a `reason`. Any other status aborts the load. */
  IntarsiaPluginStatus (*check)(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginMessage* reason);
  /* Called once per partition at load time; pack weights here. On failure, the nodes go to the next backend. */
  IntarsiaPluginStatus (*prepare)(void* backend, const IntarsiaPluginNode* nodes, size_t count,
                                  const IntarsiaPluginOptions* options, void** partition, IntarsiaPluginMessage* error);
  void (*release_partition)(void* backend, void* partition);
  /* Whether the partition has its own copy of a node's constant input, which steps then must not reference. */
  int (*has_packed)(void* partition, uint32_t node, size_t input);
  /* Adds the steps for some of a partition's nodes, in order, with every shape known. Called for each new shape. */
  IntarsiaPluginStatus (*lower)(void* backend, void* partition, const IntarsiaPluginNode* nodes, size_t count,
                                const IntarsiaPluginBuilder* builder, IntarsiaPluginMessage* error);

  /* Per-working-memory state, such as a queue and kernel objects. A context is used by one thread at a time. */
  IntarsiaPluginStatus (*create_context)(void* backend, void** context, IntarsiaPluginMessage* error);
  void (*destroy_context)(void* backend, void* context);
  /* Runs or enqueues a step. `buffers` holds its inputs, its outputs and then its scratch, if it requested any. */
  IntarsiaPluginStatus (*run)(void* context, const void* arguments, const IntarsiaPluginBuffer* buffers,
                              IntarsiaPluginMessage* error);
  /* Waits for the queued steps. Called before anything else uses their buffers, and after an error. */
  IntarsiaPluginStatus (*finish)(void* context, IntarsiaPluginMessage* error);

  const IntarsiaPluginOperator* custom_operators;
  size_t custom_operator_count;

  /* Allocates its arenas and its copies of other backends' tensors. If null, the plug-in uses host memory. */
  const IntarsiaPluginFactory* factory;
  /* Paired with `factory`: imports tensors that `factory` would copy. */
  const IntarsiaPluginFactory* import_factory;
  /* Whether steps also accept host memory directly, aligned only to the element size. */
  int accepts_host_memory;
  /* Its memory manager: called when the first working memory allocates and when the last frees, never concurrently. */
  IntarsiaPluginStatus (*acquire_memory)(void* backend, IntarsiaPluginMessage* error);
  void (*release_memory)(void* backend);
  /* Plans its arenas unless the user chooses a strategy. */
  const IntarsiaPluginStrategy* strategy;

  /* Calls `report` for each device that it could open, the default first. Does not require `create`. */
  IntarsiaPluginStatus (*list_devices)(void (*report)(void* host, const IntarsiaPluginDevice* device), void* host,
                                       IntarsiaPluginMessage* error);
  /* Called instead of `create`. `device_selector` is the user's text, or empty for the default. Alignments and imports
   * depend on the device, so it may replace the table's two factories with ones that are valid until `destroy`. */
  IntarsiaPluginStatus (*open_device)(const char* device_selector, void** backend,
                                      const IntarsiaPluginFactory** factory,
                                      const IntarsiaPluginFactory** import_factory, IntarsiaPluginMessage* error);

  /* Enqueue a copy between host memory and a block of the plug-in's factories, in order with the context's steps, so
   * that a run synchronizes once. Without them, the host calls `finish` and maps the block. `upload` has read `source`
   * when it returns. `download` has written `destination` when `finish` returns. The size is never zero. */
  IntarsiaPluginStatus (*upload)(void* context, const void* source, const IntarsiaPluginBuffer* destination,
                                 IntarsiaPluginMessage* error);
  IntarsiaPluginStatus (*download)(void* context, const IntarsiaPluginBuffer* source, void* destination,
                                   IntarsiaPluginMessage* error);
} IntarsiaPlugin;

/* The only entry point. A plug-in that supports several versions returns the table for `host_version`. */
__attribute__((visibility("default"))) const IntarsiaPlugin* intarsia_plugin(uint32_t host_version);

#ifdef __cplusplus
}
#endif
