/* Variants of the sample plug-in, selected by INTARSIA_TEST_VARIANT at load time. INTARSIA_TEST_FAULT injects a fault
 * into the function that it names. */
#include <intarsia/plugin.h>

#define intarsia_plugin sample_table
#include "../../../examples/plugin/sample_plugin.c"
#undef intarsia_plugin

static int env_equals(const char* variable, const char* value) {
  const char* text = getenv(variable);
  return text && strcmp(text, value) == 0;
}
static int is_variant(const char* name) { return env_equals("INTARSIA_TEST_VARIANT", name); }
static int is_fault(const char* name) { return env_equals("INTARSIA_TEST_FAULT", name); }

#define FAIL_IF_INJECTED(name) \
  if (is_fault(name)) return fail(error, "injected " name " fault")

/* ---- A mock device: host access requires mapping, and steps are queued until `finish`. ---- */

enum { QUEUE_LENGTH = 16 };

typedef struct Queue {
  size_t length;
  int64_t arguments[QUEUE_LENGTH];
  IntarsiaPluginBuffer buffers[QUEUE_LENGTH][3];
} Queue;

static IntarsiaPluginStatus device_create(void** backend, IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("create");
  return create(backend, error);
}

static IntarsiaPluginStatus device_open(const char* device_name, void** backend, const IntarsiaPluginFactory** factory,
                                        const IntarsiaPluginFactory** import_factory, IntarsiaPluginMessage* error) {
  (void)device_name, (void)factory, (void)import_factory;
  FAIL_IF_INJECTED("open_device");
  return create(backend, error);
}

static IntarsiaPluginStatus device_check(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginMessage* error) {
  if (is_fault("check_memory")) return INTARSIA_PLUGIN_OUT_OF_MEMORY;
  if (is_fault("check_io")) return INTARSIA_PLUGIN_IO_ERROR;
  FAIL_IF_INJECTED("check");
  return check(backend, node, error);
}

static IntarsiaPluginStatus device_infer(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginType* outputs,
                                         IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("infer");
  return is_fault("infers_nothing") ? INTARSIA_PLUGIN_OK : infer_repeat(backend, node, outputs, error);
}

/* has_packed returns no status, so its fault is an incorrect result. */
static int device_has_packed(void* partition, uint32_t node, size_t input) {
  (void)partition, (void)node, (void)input;
  return is_fault("has_packed");
}

static IntarsiaPluginStatus device_acquire(void* backend, IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("acquire_memory");
  return acquire_memory(backend, error);
}

static IntarsiaPluginStatus device_allocate(void* backend, size_t size, IntarsiaPluginBlock* block,
                                            IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("allocate");
  const IntarsiaPluginStatus status = allocate(backend, size, block, error);
  block->host_address = is_fault("misaligned") ? (char*)block->host_address + 1 : nullptr;
  return status;
}

static IntarsiaPluginStatus device_map(void* backend, void* object, size_t offset, size_t size, uint32_t access,
                                       int blocking, void** address, IntarsiaPluginMessage* error) {
  (void)backend, (void)access, (void)blocking;
  FAIL_IF_INJECTED("map");
  Block* block = object;
  if (offset + size > block->size) return fail(error, "the range is outside the block");
  *address = is_fault("maps_to_null") ? nullptr : block->bytes + offset;
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus device_wait(void* backend, void* object, IntarsiaPluginMessage* error) {
  (void)backend, (void)object;
  FAIL_IF_INJECTED("wait");
  return INTARSIA_PLUGIN_OK;
}

static void device_unmap(void* backend, void* object, void* address) { (void)backend, (void)object, (void)address; }

static IntarsiaPluginStatus device_pack(void* backend, const IntarsiaPluginLifetime* buffers, size_t count,
                                        IntarsiaPluginPlace* places, IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("pack");
  return is_fault("overlap") ? INTARSIA_PLUGIN_OK : pack(backend, buffers, count, places, error);
}

static IntarsiaPluginStatus device_prepare(void* backend, const IntarsiaPluginNode* nodes, size_t count,
                                           const IntarsiaPluginOptions* options, void** partition,
                                           IntarsiaPluginMessage* error) {
  (void)backend, (void)nodes, (void)count, (void)options;
  FAIL_IF_INJECTED("prepare");
  *partition = malloc(1); /* Lets a leak checker verify that the partition is released. */
  return INTARSIA_PLUGIN_OK;
}

static void device_free(void* backend, void* object) {
  (void)backend;
  free(object);
}

/* Exercises the whole builder API: scratch memory, and a temporary and a view for each intermediate tensor. */
static IntarsiaPluginStatus device_lower(void* backend, void* partition, const IntarsiaPluginNode* nodes, size_t count,
                                         const IntarsiaPluginBuilder* builder, IntarsiaPluginMessage* error) {
  (void)backend, (void)partition;
  FAIL_IF_INJECTED("lower");
  for (const IntarsiaPluginNode* node = nodes; node != nodes + count && !is_fault("no_steps"); ++node) {
    const IntarsiaPluginTensor* result = &node->outputs[0];
    size_t size = sizeof(float);
    for (int64_t axis = 0; axis < result->rank; ++axis) size *= result->shape[axis];
    const int escapes = builder->escapes(builder->host, result->id);
    uint32_t output = escapes ? result->id : builder->add_temporary(builder->host, size);
    if (is_fault("writes_input")) output = node->inputs[0].id;
    if (is_fault("unknown_tensor")) output = 12345;
    const int64_t times = node->domain ? get_repeat_count(node) : 0;
    const uint32_t inputs[] = {node->inputs[0].id, node->inputs[node->input_count - 1].id};
    const IntarsiaPluginStep step = {"device", &node->id, 1, inputs, node->input_count, &output, 1, 8, &times, 8};
    builder->add_step(builder->host, &step);
    if (!escapes) builder->add_view(builder->host, result->id, output);
  }
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus device_create_context(void* backend, void** context, IntarsiaPluginMessage* error) {
  (void)backend;
  FAIL_IF_INJECTED("create_context");
  *context = calloc(1, sizeof(Queue));
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus device_run(void* context, const void* arguments, const IntarsiaPluginBuffer* buffers,
                                       IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("run");
  Queue* queue = context;
  if (queue->length == QUEUE_LENGTH) return fail(error, "the queue is full");
  queue->arguments[queue->length] = *(const int64_t*)arguments;
  for (size_t i = 0; i < 3; ++i) {
    const IntarsiaPluginBuffer* buffer = &buffers[i];
    if (buffer->size > 0 && (buffer->host_address || !buffer->object))
      return fail(error, "a buffer is not on the device");
    char* bytes = buffer->size > 0 ? ((Block*)buffer->object)->bytes + buffer->offset : nullptr;
    queue->buffers[queue->length][i] = (IntarsiaPluginBuffer){.host_address = bytes, .size = buffer->size};
  }
  ++queue->length;
  return INTARSIA_PLUGIN_OK;
}

static IntarsiaPluginStatus device_finish(void* context, IntarsiaPluginMessage* error) {
  Queue* queue = context;
  for (size_t step = 0; step < queue->length; ++step)
    run(nullptr, &queue->arguments[step], queue->buffers[step], error);
  queue->length = 0;
  FAIL_IF_INJECTED("finish");
  return INTARSIA_PLUGIN_OK;
}

static const IntarsiaPluginFactory device_factory = {.id = "sample.device",
                                                     .alignment = ALIGNMENT,
                                                     .import_alignment = 1,
                                                     .allocate = device_allocate,
                                                     .release = release,
                                                     .map = device_map,
                                                     .wait = device_wait,
                                                     .unmap = device_unmap};

static const IntarsiaPluginOperator device_repeat = {.domain = "example", .op = "Repeat", .infer = device_infer};

static const IntarsiaPluginStrategy device_strategy = {.name = "sample.device", .pack = device_pack};

/* ---- A second factory, with its own import_memory function. ---- */

static IntarsiaPluginStatus import_memory(void* backend, const IntarsiaPluginExternal* memory,
                                          IntarsiaPluginBlock* block, IntarsiaPluginMessage* error) {
  FAIL_IF_INJECTED("import_memory");
  const IntarsiaPluginStatus status = allocate(backend, 1, block, error); /* Gives `release` a block to free. */
  block->host_address = memory->address;
  return status;
}

static const IntarsiaPluginFactory importer = {.id = "sample.importer",
                                               .alignment = ALIGNMENT,
                                               .import_alignment = 4,
                                               .import_sources = INTARSIA_PLUGIN_HOST_MEMORY,
                                               .allocate = allocate,
                                               .import_memory = import_memory,
                                               .release = release};

/* ---- example.Repeat with `times` as a second input, so that its output shape depends on an input value. ---- */

static IntarsiaPluginNode with_times_as_attribute(IntarsiaPluginNode node, IntarsiaPluginAttribute* times) {
  static const int64_t one = 1;
  *times = (IntarsiaPluginAttribute){"times", 1, node.inputs[1].value ? node.inputs[1].value : &one};
  node.attributes = times;
  node.attribute_count = node.input_count = 1;
  return node;
}

static IntarsiaPluginStatus infer_by_value(void* backend, const IntarsiaPluginNode* node, IntarsiaPluginType* outputs,
                                           IntarsiaPluginMessage* error) {
  IntarsiaPluginAttribute times;
  const IntarsiaPluginNode attribute_node = with_times_as_attribute(*node, &times);
  const IntarsiaPluginStatus status = infer_repeat(backend, &attribute_node, outputs, error);
  if (!node->inputs[1].value) outputs[0].shape[0] = -1;
  return status;
}

static IntarsiaPluginStatus lower_by_value(void* backend, void* partition, const IntarsiaPluginNode* nodes,
                                           size_t count, const IntarsiaPluginBuilder* builder,
                                           IntarsiaPluginMessage* error) {
  IntarsiaPluginAttribute times;
  const IntarsiaPluginNode attribute_node = with_times_as_attribute(nodes[0], &times);
  return count == 1 ? lower(backend, partition, &attribute_node, 1, builder, error) : fail(error, "one node at a time");
}

static const IntarsiaPluginOperator repeat_by_value = {"example", "Repeat", 2, infer_by_value};

const IntarsiaPlugin* intarsia_plugin(uint32_t host_version) {
  static IntarsiaPlugin table;
  table = *sample_table(host_version);
  if (is_variant("no_table")) return nullptr;
  if (is_variant("next_version")) ++table.version;
  if (is_variant("no_run")) table.run = nullptr;
  if (is_variant("named_cpu")) table.id = "cpu";
  if (is_variant("short_table")) table.size = offsetof(IntarsiaPlugin, factory);
  if (is_variant("opens_device")) table.open_device = device_open;
  if (is_variant("accepts_host")) table.accepts_host_memory = 1;
  if (is_variant("importer")) table.import_factory = &importer;
  if (is_variant("shape_from_value")) {
    table.custom_operators = &repeat_by_value;
    table.lower = lower_by_value;
  }
  if (is_variant("device")) {
    table.create = device_create;
    table.custom_operators = &device_repeat;
    table.check = device_check;
    table.prepare = device_prepare;
    table.has_packed = device_has_packed;
    table.release_partition = device_free;
    table.lower = device_lower;
    table.create_context = device_create_context;
    table.destroy_context = device_free;
    table.run = device_run;
    table.finish = device_finish;
    table.factory = &device_factory;
    table.import_factory = nullptr;
    table.acquire_memory = device_acquire;
    table.strategy = &device_strategy;
  }
  return &table;
}
