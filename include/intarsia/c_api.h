/* Intarsia from C99, and from any language that can call C.
 *
 * - A function that can fail returns null on success, and otherwise an error, which the caller destroys. On failure,
 *   out parameters are null and every object remains usable.
 * - A null argument is an error unless its comment says otherwise. An array may be null when its count is zero.
 * - Pointer arguments are accessed only during the call, except for imported memory.
 * - Objects may be destroyed in any order, once no call is using them. Destroying null does nothing.
 * - Any thread may use any object. All except a working memory may be used concurrently.
 * - Options may be null. Otherwise set `size` to the size of the struct; other members use their default if zero. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "intarsia/c_types.h"
#include "intarsia/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The library. Returned strings are valid while it is loaded. ---- */

/* "0.1.0" */
INTARSIA_API const char* intarsia_version(void);
/* NumPy's name for `dtype`, such as "float32". Null if `dtype` is invalid. */
INTARSIA_API const char* intarsia_dtype_name(IntarsiaDataType dtype);
/* The size of one element in bytes. Zero if `dtype` is invalid. */
INTARSIA_API size_t intarsia_dtype_size(IntarsiaDataType dtype);

/* ---- Errors ---- */

typedef int32_t IntarsiaStatus;
enum {
  INTARSIA_INVALID_ARGUMENT = 1,   /* An option, tensor, shape or value from the caller is invalid. */
  INTARSIA_INVALID_MODEL = 2,      /* The model is corrupt or violates its format's specification. */
  INTARSIA_UNSUPPORTED = 3,        /* Valid, but not supported by Intarsia. */
  INTARSIA_IO_ERROR = 4,           /* A file could not be read or written. */
  INTARSIA_INVALID_STATE = 5,      /* Another call is using the working memory. */
  INTARSIA_RESOURCE_EXHAUSTED = 6, /* Out of memory, or a limit was exceeded. */
  INTARSIA_CANCELLED = 7,          /* The run was cancelled, or timed out. */
  INTARSIA_BACKEND_ERROR = 8,      /* A backend or plug-in failed. */
  INTARSIA_INTERNAL_ERROR = 9      /* A bug in Intarsia. */
};

typedef struct IntarsiaError {
  IntarsiaStatus status;
  const char* message; /* The cause, its location and a remedy. Names from a file may be invalid UTF-8. */
} IntarsiaError;

INTARSIA_API void intarsia_error_destroy(const IntarsiaError* error);

/* ---- Runtimes ---- */

/* Owns backends and threads, and loads models onto them. */
typedef struct IntarsiaRuntime IntarsiaRuntime;

typedef struct IntarsiaRuntimeOptions {
  size_t size;
  int32_t threads;            /* Threads per run, including the caller. Default: the available CPUs. */
  const char* const* plugins; /* Paths of plug-in backends. */
  size_t plugin_count;
} IntarsiaRuntimeOptions;

INTARSIA_API const IntarsiaError* intarsia_runtime_create(const IntarsiaRuntimeOptions* options,
                                                          IntarsiaRuntime** runtime);
INTARSIA_API void intarsia_runtime_destroy(IntarsiaRuntime* runtime);

/* ---- Models ---- */

/* A loaded model. Immutable. */
typedef struct IntarsiaModel IntarsiaModel;

/* See runtime.h and limits.h for details. */
typedef struct IntarsiaLoadOptions {
  size_t size;
  const char* const* backends; /* In priority order: "cpu", "opencl", "reference" or a plug-in's id. */
  size_t backend_count;
  const char* precision;       /* "fp32", "bf16" or "fp16". */
  const char* memory_strategy; /* "no_reuse", "single_axis", "greedy" or "search". */
  const char* signature;       /* The TFLite signature to run. */
  const char* cache_dir;       /* Directory in which to cache packed weights. */
  size_t memory_limit;         /* Maximum total size of a run's arenas, in bytes. May reduce speed. */

  /* Resource limits. Lower the byte limits for untrusted models. */
  size_t limit_nesting;
  size_t limit_nodes;
  size_t limit_rank;
  size_t limit_memory;
  size_t limit_generated;
} IntarsiaLoadOptions;

/* Load an ONNX or TFLite model, detected by content. The file or the bytes are not used after the call returns. */
INTARSIA_API const IntarsiaError* intarsia_model_load(const IntarsiaRuntime* runtime, const char* path,
                                                      const IntarsiaLoadOptions* options, IntarsiaModel** model);
INTARSIA_API const IntarsiaError* intarsia_model_load_bytes(const IntarsiaRuntime* runtime, const void* bytes,
                                                            size_t size, const IntarsiaLoadOptions* options,
                                                            IntarsiaModel** model);
INTARSIA_API void intarsia_model_destroy(IntarsiaModel* model);

/* An input or output, as the model declares it. */
typedef struct IntarsiaTensorInfo {
  const char* name;
  IntarsiaDataType dtype;
  int64_t rank;                 /* -1 if unknown until run time. */
  const int64_t* shape;         /* A dimension is -1 if unknown until run time. */
  const char* const* dim_names; /* One per axis: "batch", or "" for an unnamed axis. */
  size_t scale_count;           /* Zero if not quantized. Otherwise real = scale * (quantized - zero_point). */
  const float* scales;          /* One for the tensor, or one for each index along `quantization_axis`. */
  const int32_t* zero_points;
  int64_t quantization_axis;
} IntarsiaTensorInfo;

typedef struct IntarsiaModelInfo {
  const IntarsiaTensorInfo* inputs;
  size_t input_count;
  const IntarsiaTensorInfo* outputs;
  size_t output_count;
  int32_t has_state; /* Whether the working memory keeps state between runs. */
} IntarsiaModelInfo;

/* `*info` is owned by `model`, and is valid until `model` is destroyed. */
INTARSIA_API const IntarsiaError* intarsia_model_describe(const IntarsiaModel* model, const IntarsiaModelInfo** info);

/* ---- Tensors ---- */

/* A non-owning view of an input or output, contiguous and row-major. */
typedef struct IntarsiaTensor {
  const char* name; /* If null, the index in the array selects the model's input or output. */
  IntarsiaDataType dtype;
  size_t rank;
  const int64_t* shape;
  void* data;         /* Never written for an input. May be null if there are no elements. */
  size_t size;        /* Bytes at `data`. Too few for the shape is an error; extra bytes are not accessed. */
  uint64_t import_id; /* If nonzero, an import of the run's working memory; only `name` is also read. */
} IntarsiaTensor;

/* ---- Working memory ---- */

/* All mutable state of a request: arenas, scratch, device queues and recurrent state. Create one per thread or stream.
 * Concurrent use fails with INTARSIA_INVALID_STATE. */
typedef struct IntarsiaMemory IntarsiaMemory;

INTARSIA_API const IntarsiaError* intarsia_memory_create(const IntarsiaModel* model, IntarsiaMemory** memory);
INTARSIA_API void intarsia_memory_destroy(IntarsiaMemory* memory);

/* Plans and allocates before the first run, for the shapes of `inputs`. Their data and types are not read, and inputs
 * whose declared shape is static may be omitted. */
INTARSIA_API const IntarsiaError* intarsia_memory_allocate(IntarsiaMemory* memory, const IntarsiaTensor* inputs,
                                                           size_t input_count);
/* Frees everything except the recurrent state and the imports. The next run allocates again. */
INTARSIA_API const IntarsiaError* intarsia_memory_deallocate(IntarsiaMemory* memory);
/* The total size in bytes of the arenas, scratch and state. */
INTARSIA_API const IntarsiaError* intarsia_memory_nbytes(const IntarsiaMemory* memory, size_t* nbytes);
/* Resets recurrent state to its initial value. */
INTARSIA_API const IntarsiaError* intarsia_memory_reset(IntarsiaMemory* memory);

typedef int32_t IntarsiaRole;
enum { INTARSIA_INPUT = 1, INTARSIA_OUTPUT = 2 };

/* Validates a named `tensor` once, and returns an id by which runs on `memory` access it in place, as for a camera's
 * ring of buffers. Fails, with the reason, if a copy would be needed. The caller keeps ownership of the data, which
 * must be valid during each run that uses the id. */
INTARSIA_API const IntarsiaError* intarsia_memory_import(IntarsiaMemory* memory, IntarsiaRole role,
                                                         const IntarsiaTensor* tensor, uint64_t* import_id);
/* The same for `tensor->size` bytes at `offset` in a dma-buf, a memfd or a file; `tensor->data` is not read. The
 * descriptor is duplicated, so the caller may close it. The file must not shrink. */
INTARSIA_API const IntarsiaError* intarsia_memory_import_fd(IntarsiaMemory* memory, IntarsiaRole role,
                                                            const IntarsiaTensor* tensor, int descriptor, size_t offset,
                                                            uint64_t* import_id);
INTARSIA_API const IntarsiaError* intarsia_memory_clear_import(IntarsiaMemory* memory, uint64_t import_id);

/* ---- Running ---- */

/* A flag with which another thread, or a signal handler, cancels runs. Any number of runs may share one. */
typedef struct IntarsiaCancel IntarsiaCancel;

INTARSIA_API const IntarsiaError* intarsia_cancel_create(IntarsiaCancel** cancel);
/* The flag keeps its value until it is set again. Unless `cancel` is null, this neither allocates nor locks. */
INTARSIA_API const IntarsiaError* intarsia_cancel_set(IntarsiaCancel* cancel, int32_t cancelled);
INTARSIA_API void intarsia_cancel_destroy(IntarsiaCancel* cancel);

typedef struct IntarsiaRunOptions {
  size_t size;
  /* If null, taken from the model's pool. A stateful model has one default memory, so such runs are serialized. */
  IntarsiaMemory* memory;
  /* Fail, with the reason, instead of copying a tensor that is misaligned, overlapping or inaccessible to a device. */
  int32_t require_zero_copy;
  /* Both are checked between steps. A cancelled run returns INTARSIA_CANCELLED and leaves state unchanged. */
  const IntarsiaCancel* cancel;
  double timeout; /* Seconds from the call. Zero is no timeout; a negative value has already expired. */
} IntarsiaRunOptions;

/* The outputs that a run allocated, in the model's order. They own their names, shapes and data. */
typedef struct IntarsiaResults {
  const IntarsiaTensor* tensors;
  size_t count;
} IntarsiaResults;

/* Reads `inputs` and writes `outputs` in place. Each of `outputs` must have the shape that is inferred from the inputs.
 * The other outputs, of any shape, are returned in `results`, or discarded if that is null. With every output bound, a
 * null `results` and at most 256 tensors in total, a repeated run does not allocate. */
INTARSIA_API const IntarsiaError* intarsia_model_run(const IntarsiaModel* model, const IntarsiaTensor* inputs,
                                                     size_t input_count, const IntarsiaTensor* outputs,
                                                     size_t output_count, const IntarsiaRunOptions* options,
                                                     const IntarsiaResults** results);
INTARSIA_API void intarsia_results_destroy(const IntarsiaResults* results);

#ifdef __cplusplus
}
#endif
