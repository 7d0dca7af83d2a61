#pragma once

#include "intarsia/model.h"

namespace intarsia::runtime {

/// Bindings that own copies of the names, shapes, strides and handles that they reference.
template <typename Handle, typename Data>
class OwnedBindings {
 public:
  explicit OwnedBindings(std::span<const Binding<Handle, Data>> bindings)
      : bindings_(bindings.begin(), bindings.end()), storage_(bindings.size()) {
    for (size_t i = 0; i < bindings.size(); ++i) {
      Binding<Handle, Data>& binding = bindings_[i];
      BindingStorage& storage = storage_[i];
      if (binding.port.by_name()) binding.port = storage.name = binding.port.name();
      if (binding.handle) binding.handle = &(storage.handle = *binding.handle);
      storage.shape.assign(binding.view.shape.begin(), binding.view.shape.end());
      storage.strides.assign(binding.view.byte_strides.begin(), binding.view.byte_strides.end());
      binding.view.shape = storage.shape;
      binding.view.byte_strides = storage.strides;
    }
  }

  std::span<const Binding<Handle, Data>> get() const { return bindings_; }

 private:
  struct BindingStorage {
    std::string name;
    std::remove_const_t<Handle> handle;
    Shape shape;
    std::vector<int64_t> strides;
  };

  std::vector<Binding<Handle, Data>> bindings_;
  std::vector<BindingStorage> storage_;
};

}  // namespace intarsia::runtime
