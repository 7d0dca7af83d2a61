#pragma once

#include <initializer_list>

#include "intarsia/types.h"

namespace intarsia {

class ConstTensorHandle;
class TensorHandle;

/// One of a model's inputs or outputs, by name or by index. It does not own the name.
class PortKey {
 public:
  PortKey(std::string_view name) : name_(name) {}
  PortKey(const std::string& name) : name_(name) {}
  PortKey(const char* name) : name_(name) {}
  template <typename T>
    requires std::is_integral_v<T>
  PortKey(T position) : position_(static_cast<size_t>(position)), by_name_(false) {}

  bool by_name() const { return by_name_; }
  std::string_view name() const { return name_; }
  size_t position() const { return position_; }

 private:
  std::string_view name_;
  size_t position_ = 0;
  bool by_name_ = true;
};

/// A caller-owned tensor in host memory. The shape and strides are also borrowed. `data` may be unaligned.
template <typename Data>
struct HostView {
  DataType dtype = DataType::float32;
  std::span<const int64_t> shape;
  Data* data = nullptr;
  std::span<const int64_t> byte_strides;  ///< Empty for contiguous row-major data.
};

/// A buffer that a working memory has imported. See WorkingMemory::import_input.
struct ImportId {
  uint64_t value = 0;
};

/// Binds one input or output of a run to its memory. Non-owning; constructing one does not allocate.
template <typename Handle, typename Data>
struct Binding {
  Binding(PortKey key, const HostView<Data>& tensor) : port(key), view(tensor) {}
  Binding(PortKey key, Handle& tensor) : port(key), handle(&tensor) {}
  Binding(PortKey key, ImportId id) : port(key), imported(id) {}

  PortKey port;
  HostView<Data> view;
  Handle* handle = nullptr;
  ImportId imported;
};

using InputBinding = Binding<const ConstTensorHandle, const void>;
using OutputBinding = Binding<TensorHandle, void>;

/// A non-owning parameter type that accepts a container, a span or a braced list.
template <typename T>
class ListRef : public std::span<const T> {
 public:
  ListRef() = default;
  ListRef(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  template <typename Container>
    requires std::is_constructible_v<std::span<const T>, const Container&>
  ListRef(const Container& items) : std::span<const T>(items) {}
};

/// The shape of one input, for planning without running.
struct InputShape {
  std::string name;
  Shape shape;
};

}  // namespace intarsia
