#pragma once

#include <algorithm>

#include "expect_error.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia {

using Floats = std::vector<float>;

inline TensorType make_float_type(Shape shape) { return {DataType::float32, std::move(shape)}; }

inline Floats read_floats(const ConstTensorHandle& handle) {
  Floats values(handle.type().element_count());
  handle.copy_to(std::as_writable_bytes(std::span(values)));
  return values;
}

inline TensorHandle make_handle(Shape shape, const Floats& values,
                                std::shared_ptr<const TensorHandleFactory> factory = {}) {
  TensorHandle handle = TensorHandle::owning(make_float_type(std::move(shape)), std::move(factory));
  handle.copy_from(std::as_bytes(std::span(values)));
  return handle;
}

/// Memory that the CPU accesses only through a staging buffer. A non-blocking mapping fills it in `wait`.
class DeviceStorage final : public Storage {
 public:
  explicit DeviceStorage(size_t size) : Storage(size, nullptr), device_(size), staging_(size) {}

  std::byte* map(size_t offset, size_t /*size*/, Access /*access*/, bool blocking) override {
    ++open_mappings;
    std::fill(staging_.begin(), staging_.end(), std::byte{0xff});
    if (blocking) wait();
    return staging_.data() + offset;
  }
  void wait() override { std::copy(device_.begin(), device_.end(), staging_.begin()); }
  void unmap(std::byte* /*address*/, Access access) noexcept override {
    --open_mappings;
    if (access != Access::read) std::copy(staging_.begin(), staging_.end(), device_.begin());
  }

  int open_mappings = 0;

 private:
  std::vector<std::byte> device_;
  std::vector<std::byte> staging_;
};

class DeviceFactory final : public TensorHandleFactory {
 public:
  explicit DeviceFactory(std::string id = "device", MemoryTraits traits = {})
      : TensorHandleFactory(std::move(id), traits) {}
  std::shared_ptr<Storage> allocate(size_t size) const override { return std::make_shared<DeviceStorage>(size); }
};

}  // namespace intarsia
