#pragma once

#include "intarsia/plugin.h"
#include "ir/op_inputs.h"

namespace intarsia::opencl {

/// Typed access to an IntarsiaPluginNode, which is valid for one call of the plug-in's table.
class NodeView {
 public:
  explicit NodeView(const IntarsiaPluginNode& node);
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;

  const IntarsiaPluginNode& raw() const { return node_; }
  std::string_view op() const { return node_.op; }
  const Inputs& inputs() const { return inputs_; }
  const Types& outputs() const { return outputs_; }
  const Shape& get_output_shape() const { return outputs_[0].shape; }

  // A missing attribute returns `default_value`, or is empty.
  int64_t get_int(std::string_view name, int64_t default_value = 0) const;
  bool get_bool(std::string_view name) const { return get_int(name) != 0; }
  double get_float(std::string_view name, double default_value = 0) const;
  std::vector<int64_t> get_ints(std::string_view name) const;
  std::string_view get_string(std::string_view name) const;
  /// Returns the index in `values` of a string attribute, or zero if it is missing. Throws if it has another value.
  template <typename Enum>
  Enum get_enum(std::string_view name, std::span<const std::string_view> values) const {
    return static_cast<Enum>(find_value_index(name, values));
  }

 private:
  const IntarsiaPluginAttribute* find_attribute(std::string_view name) const;
  size_t find_value_index(std::string_view name, std::span<const std::string_view> values) const;

  const IntarsiaPluginNode& node_;
  Types input_types_;
  Types outputs_;
  std::vector<Operand> operands_;
  Inputs inputs_;
};

}  // namespace intarsia::opencl
