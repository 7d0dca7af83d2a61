/* A complete backend. It runs float32 Add and a custom operator, example.Repeat, in memory from its own pool, and
 * reads other backends' and callers' tensors in place when they are aligned. */
#include <intarsia/plugin.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, MAX_REPEATS = 1 << 20 };

static IntarsiaPluginStatus fail(IntarsiaPluginMessage* message, const char* text) {
  snprintf(message->text, sizeof(message->text), "%s", text);
  return INTARSIA_PLUGIN_FAILED;
}

/* ---- Memory: released blocks stay on a free list for reuse, until the last working memory is freed. ---- */

typedef struct Block {
  struct Block* next;
  size_t size;
  _Alignas(ALIGNMENT) char bytes[];
} Block;

typedef struct Pool {
  pthread_mutex_t mutex;
  int is_acquired;
  Block* free_list;
} Pool;

static IntarsiaPluginStatus create(void** backend, IntarsiaPluginMessage* error) {
  Pool* pool = calloc(1, sizeof(Pool));
  if (!pool) return fail(error, "out of memory");
  pthread_mutex_init(&pool->mutex, nullptr);
  *backend = pool;
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus acquire_memory(void* backend, IntarsiaPluginMessage* error) {
  (void)error;
  Pool* pool = backend;
  pthread_mutex_lock(&pool->mutex);
  pool->is_acquired = 1;
  pthread_mutex_unlock(&pool->mutex);
  return INTARSIA_PLUGIN_OK;
}

static void release_memory(void* backend) {
  Pool* pool = backend;
  pthread_mutex_lock(&pool->mutex);
  pool->is_acquired = 0;
  while (pool->free_list) {
    Block* block = pool->free_list;
    pool->free_list = block->next;
    free(block);
  }
  pthread_mutex_unlock(&pool->mutex);
}

static void destroy(void* backend) {
  release_memory(backend);
  pthread_mutex_destroy(&((Pool*)backend)->mutex);
  free(backend);
}

static IntarsiaPluginStatus allocate(void* backend, size_t size, IntarsiaPluginBlock* result,
                                     IntarsiaPluginMessage* error) {
  Pool* pool = backend;
  pthread_mutex_lock(&pool->mutex);
  Block* block = pool->free_list;
  if (block) pool->free_list = block->next;
  pthread_mutex_unlock(&pool->mutex);
  if (!block || block->size < size) {
    free(block);
    block = aligned_alloc(ALIGNMENT, sizeof(Block) + (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
    if (!block) {
      fail(error, "cannot allocate a block for the pool");
      return INTARSIA_PLUGIN_OUT_OF_MEMORY;
    }
    block->size = size;
  }
  *result = (IntarsiaPluginBlock){.object = block, .host_address = block->bytes};
  return INTARSIA_PLUGIN_OK;
}

static void release(void* backend, const IntarsiaPluginBlock* released) {
  Pool* pool = backend;
  Block* block = released->object;
  pthread_mutex_lock(&pool->mutex);
  if (pool->is_acquired) {
    block->next = pool->free_list;
    pool->free_list = block;
  } else {
    free(block);
  }
  pthread_mutex_unlock(&pool->mutex);
}

/* Assigns each tensor to the first bin in which its lifetime overlaps no other tensor's. */
static IntarsiaPluginStatus pack(void* backend, const IntarsiaPluginLifetime* buffers, size_t count,
                                 IntarsiaPluginPlace* locations, IntarsiaPluginMessage* error) {
  (void)backend, (void)error;
  for (size_t i = 0; i < count; ++i) {
    locations[i] = (IntarsiaPluginPlace){.bin = 0, .offset = 0};
    for (size_t j = 0; j < i;) {
      const int overlaps = locations[j].bin == locations[i].bin && buffers[j].start < buffers[i].end &&
                           buffers[i].start < buffers[j].end;
      locations[i].bin += overlaps;
      j = overlaps ? 0 : j + 1;
    }
  }
  return INTARSIA_PLUGIN_OK;
}

/* ---- Operators. example.Repeat repeats each element `times` times along the last axis. ---- */

static int64_t get_repeat_count(const IntarsiaPluginNode* node) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    const IntarsiaPluginAttribute* attribute = &node->attributes[i];
    if (strcmp(attribute->name, "times") == 0 && attribute->count == 1 && attribute->integers) {
      return attribute->integers[0];
    }
  }
  return 0;
}

static IntarsiaPluginStatus infer_repeat(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginType* outputs,
                                         IntarsiaPluginMessage* error) {
  (void)backend;
  const int64_t times = get_repeat_count(node);
  if (times < 1 || times > MAX_REPEATS) return fail(error, "`times` must be an integer from 1 to 2^20");
  if (node->input_count != 1 || node->output_count != 1) return fail(error, "expected 1 input and 1 output");
  const IntarsiaPluginTensor* x = &node->inputs[0];
  if (x->rank < 1 || x->rank > INTARSIA_PLUGIN_MAX_RANK) return fail(error, "the input's rank must be from 1 to 16");
  outputs[0] = (IntarsiaPluginType){.dtype = x->dtype, .rank = x->rank};
  memcpy(outputs[0].shape, x->shape, x->rank * sizeof(int64_t));
  int64_t* last = &outputs[0].shape[x->rank - 1];
  if (*last > INT64_MAX / times) return fail(error, "the output's last dimension overflows int64");
  if (*last >= 0) *last *= times;
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus check(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginMessage* reason) {
  (void)backend;
  if (!node->domain && strcmp(node->op, "Add") != 0) return fail(reason, "only Add and example.Repeat are supported");
  const IntarsiaPluginTensor* a = &node->inputs[0];
  if (a->dtype != INTARSIA_FLOAT32) return fail(reason, "only float32 is supported");
  if (node->domain) return INTARSIA_PLUGIN_OK;
  /* Two dynamic dimensions may differ at run time (1 and 5), so Add accepts only shapes that are known to be equal. */
  const IntarsiaPluginTensor* b = &node->inputs[1];
  int equal = a->rank >= 0 && a->rank == b->rank;
  for (int64_t axis = 0; equal && axis < a->rank; ++axis)
    equal = a->shape[axis] >= 0 && a->shape[axis] == b->shape[axis];
  return equal || a->id == b->id ? INTARSIA_PLUGIN_OK : fail(reason, "Add with broadcasting is not supported");
}

/* One step for each node. A step's only argument is its repeat count, which is zero for Add. */
static IntarsiaPluginStatus lower(void* backend, void* partition, const IntarsiaPluginNode* nodes, size_t count,
                                  const IntarsiaPluginBuilder* builder, IntarsiaPluginMessage* error) {
  (void)backend, (void)partition;
  for (const IntarsiaPluginNode* node = nodes; node != nodes + count; ++node) {
    const int64_t times = node->domain ? get_repeat_count(node) : 0;
    const uint32_t inputs[] = {node->inputs[0].id, node->inputs[node->input_count - 1].id};
    const IntarsiaPluginStep step = {.kernel = times ? "sample.repeat" : "sample.add",
                                     .nodes = &node->id,
                                     .node_count = 1,
                                     .inputs = inputs,
                                     .input_count = node->input_count,
                                     .outputs = &node->outputs[0].id,
                                     .output_count = 1,
                                     .arguments = &times,
                                     .arguments_size = sizeof(times)};
    if (builder->add_step(builder->host, &step) != INTARSIA_PLUGIN_OK) return fail(error, "add_step failed");
  }
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus run(void* context, const void* arguments, const IntarsiaPluginBuffer* buffers,
                                IntarsiaPluginMessage* error) {
  (void)context, (void)error;
  const int64_t times = *(const int64_t*)arguments;
  const float* x = buffers[0].host_address;
  const IntarsiaPluginBuffer* output = &buffers[times ? 1 : 2];
  float* y = output->host_address;
  for (size_t i = 0; i < output->size / sizeof(float); ++i) {
    y[i] = times ? x[i / times] : x[i] + ((const float*)buffers[1].host_address)[i];
  }
  return INTARSIA_PLUGIN_OK;
}

/* ---- Function table ---- */

static const IntarsiaPluginOperator repeat = {.domain = "example", .op = "Repeat", .infer = infer_repeat};

static const IntarsiaPluginFactory factory = {.id = "sample.pool",
                                              .alignment = ALIGNMENT,
                                              .import_alignment = ALIGNMENT,
                                              .import_sources = INTARSIA_PLUGIN_HOST_MEMORY,
                                              .exports_host_memory = 1,
                                              .allocate = allocate,
                                              .release = release};

static const IntarsiaPluginStrategy strategy = {.name = "sample.pools", .single_axis = 1, .pack = pack};

static const IntarsiaPlugin table = {.size = sizeof(IntarsiaPlugin),
                                     .version = INTARSIA_PLUGIN_VERSION,
                                     .id = "sample",
                                     .create = create,
                                     .destroy = destroy,
                                     .check = check,
                                     .lower = lower,
                                     .run = run,
                                     .custom_operators = &repeat,
                                     .custom_operator_count = 1,
                                     .factory = &factory,
                                     .import_factory = &factory,
                                     .acquire_memory = acquire_memory,
                                     .release_memory = release_memory,
                                     .strategy = &strategy};

const IntarsiaPlugin* intarsia_plugin(uint32_t host_version) {
  (void)host_version;
  return &table;
}
