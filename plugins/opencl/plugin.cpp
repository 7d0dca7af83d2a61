// The plug-in's C table, where exceptions become statuses.
#include <cstdio>

#include "base/error.h"
#include "opencl/device/command_queue.h"
#include "opencl/lowering/lowering.h"

namespace intarsia::opencl {
namespace {

using Message = IntarsiaPluginMessage;
using Status = IntarsiaPluginStatus;

/// The factories depend on the device, so each open one has its own.
struct OpenDevice {
  Accelerator accelerator;
  IntarsiaPluginFactory copy_factory{};
  IntarsiaPluginFactory import_factory{};
};

Accelerator& get_accelerator(void* backend) { return static_cast<OpenDevice*>(backend)->accelerator; }
DeviceMemory& get_memory(void* backend) { return get_accelerator(backend).memory; }
CommandQueue& get_queue(void* context) { return *static_cast<CommandQueue*>(context); }

template <typename Action>
Status translate_exceptions(Message* message, const Action& action) noexcept {
  const auto report = [message](const std::exception& error, Status status) {
    std::snprintf(message->text, sizeof(message->text), "%s", error.what());
    return status;
  };
  try {
    action();
    return INTARSIA_PLUGIN_OK;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) return report(error, INTARSIA_PLUGIN_IO_ERROR);
    const bool is_out_of_memory = error.code() == ErrorCode::resource_exhausted;
    return report(error, is_out_of_memory ? INTARSIA_PLUGIN_OUT_OF_MEMORY : INTARSIA_PLUGIN_FAILED);
  } catch (const std::bad_alloc& error) {
    return report(error, INTARSIA_PLUGIN_OUT_OF_MEMORY);
  } catch (const std::exception& error) {
    return report(error, INTARSIA_PLUGIN_FAILED);
  }
}

IntarsiaPluginBlock make_block(const BufferPtr& buffer) {
  return {
      .object = new BufferPtr(buffer), .device_buffer = buffer->get_root(), .device_offset = buffer->get_root_offset()};
}

IntarsiaPluginFactory make_factory(const char* id, const Device& device, uint32_t import_sources) {
  return {
      .id = id,
      .alignment = device.alignment,
      .import_alignment = device.alignment,
      .import_sources = import_sources,
      .allocate =
          [](void* backend, size_t size, IntarsiaPluginBlock* block, Message* error) {
            return translate_exceptions(error, [&] { *block = make_block(get_memory(backend).allocate(size)); });
          },
      .import_memory =
          [](void* backend, const IntarsiaPluginExternal* memory, IntarsiaPluginBlock* block, Message* error) {
            return translate_exceptions(error, [&] { *block = make_block(get_memory(backend).import(*memory)); });
          },
      .release = [](void*, const IntarsiaPluginBlock* block) { delete static_cast<BufferPtr*>(block->object); },
      .map =
          [](void* backend, void* object, size_t offset, size_t size, uint32_t access, int blocking, void** address,
             Message* error) {
            return translate_exceptions(error, [&] {
              *address = get_memory(backend).map(*get_device_buffer(object), offset, size, access, blocking);
            });
          },
      .wait = [](void* backend, void*,
                 Message* error) { return translate_exceptions(error, [&] { get_memory(backend).wait(); }); },
      .unmap = [](void* backend, void* object,
                  void* address) { get_memory(backend).unmap(*get_device_buffer(object), address); },
  };
}

Status report_devices(void (*report)(void*, const IntarsiaPluginDevice*), void* host, Message* error) {
  return translate_exceptions(error, [&] {
    for (const DeviceInfo& info : list_devices()) {
      const IntarsiaPluginDevice device{info.name.c_str(), info.kind, info.driver.c_str(), info.memory};
      report(host, &device);
    }
  });
}

Status open_device(const char* selector, void** backend, const IntarsiaPluginFactory** factory,
                   const IntarsiaPluginFactory** import_factory, Message* error) {
  return translate_exceptions(error, [&] {
    auto* opened = new OpenDevice{Accelerator(select_device(selector))};
    const Device& device = opened->accelerator.device;
    // A device with memory of its own would copy host memory without the runtime knowing, so it imports only buffers.
    const uint32_t host = device.shares_host_memory ? INTARSIA_PLUGIN_HOST_MEMORY : 0;
    opened->copy_factory = make_factory("opencl", device, 0);
    opened->import_factory = make_factory("opencl.import", device, host | INTARSIA_PLUGIN_DEVICE_BUFFER);
    *backend = opened;
    *factory = &opened->copy_factory;
    *import_factory = &opened->import_factory;
  });
}

Status check_node(void* backend, const IntarsiaPluginNode* node, Message* reason) {
  return translate_exceptions(reason, [&] {
    const Accelerator& accelerator = get_accelerator(backend);
    accelerator.registry.check_support(NodeView(*node), accelerator.device);
  });
}

Status prepare(void* backend, const IntarsiaPluginNode* nodes, size_t count, const IntarsiaPluginOptions* options,
               void** partition, Message* error) {
  return translate_exceptions(error, [&] {
    const ElementType real_type = options->precision == std::string_view("fp16") ? element_float16 : element_float32;
    *partition = new Partition(get_accelerator(backend), {nodes, count}, real_type, options->cache_dir);
  });
}

Status lower(void*, void* partition, const IntarsiaPluginNode* nodes, size_t count,
             const IntarsiaPluginBuilder* builder, Message* error) {
  return translate_exceptions(error,
                              [&] { Lowering(*static_cast<Partition*>(partition), *builder, {nodes, count}).run(); });
}

Status run(void* context, const void* arguments, const IntarsiaPluginBuffer* buffers, Message* error) {
  return translate_exceptions(
      error, [&] { get_queue(context).enqueue_launch(**static_cast<const LaunchPtr* const*>(arguments), buffers); });
}

Status upload(void* context, const void* source, const IntarsiaPluginBuffer* destination, Message* error) {
  return translate_exceptions(error, [&] { get_queue(context).enqueue_upload(source, *destination); });
}

Status download(void* context, const IntarsiaPluginBuffer* source, void* destination, Message* error) {
  return translate_exceptions(error, [&] { get_queue(context).enqueue_download(*source, destination); });
}

constexpr IntarsiaPlugin table{
    .size = sizeof(IntarsiaPlugin),
    .version = INTARSIA_PLUGIN_VERSION,
    .id = "opencl",
    .destroy = [](void* backend) { delete static_cast<OpenDevice*>(backend); },
    .check = check_node,
    .prepare = prepare,
    .release_partition = [](void*, void* partition) { delete static_cast<Partition*>(partition); },
    .has_packed = [](void* partition, uint32_t node, size_t input) -> int {
      return static_cast<Partition*>(partition)->has_packed(node, input);
    },
    .lower = lower,
    .create_context =
        [](void* backend, void** context, Message* error) {
          return translate_exceptions(error, [&] { *context = new CommandQueue(get_accelerator(backend).device); });
        },
    .destroy_context = [](void*, void* context) { delete static_cast<CommandQueue*>(context); },
    .run = run,
    .finish = [](void* context,
                 Message* error) { return translate_exceptions(error, [&] { get_queue(context).finish(); }); },
    .acquire_memory =
        [](void* backend, Message* error) {
          return translate_exceptions(error, [&] { get_memory(backend).set_recycling(true); });
        },
    .release_memory = [](void* backend) { get_memory(backend).set_recycling(false); },
    .list_devices = report_devices,
    .open_device = open_device,
    .upload = upload,
    .download = download,
};

}  // namespace
}  // namespace intarsia::opencl

const IntarsiaPlugin* intarsia_plugin(uint32_t /*host_version*/) { return &intarsia::opencl::table; }
