#include "import/onnx/node_context.h"

#include <algorithm>

#include "import/onnx/element_type.h"

namespace intarsia::onnx {
namespace {

/// Returns the attribute's value if it holds a T, otherwise null.
template <typename T>
const T* get_value_if(const Attribute* attribute) {
  return attribute ? std::get_if<T>(&attribute->value) : nullptr;
}

template <typename T, typename Default>
T get_attribute_or(const Attribute* attribute, std::string_view name, std::string_view expected_type,
                   std::optional<Default> default_value) {
  if (const T* value = get_value_if<T>(attribute)) return *value;
  INTARSIA_REQUIRE(!attribute, "attribute {} must be {}", name, expected_type);
  INTARSIA_REQUIRE(default_value, "attribute {} is missing", name);
  return T(*default_value);
}

template <typename T>
std::vector<T> get_list_attribute(const Attribute* attribute, std::string_view name, std::string_view expected_type) {
  if (const T* scalar_value = get_value_if<T>(attribute)) return {*scalar_value};
  return get_attribute_or<std::vector<T>>(attribute, name, expected_type, std::optional(std::vector<T>()));
}

template <typename T>
T find_named_entry(const std::vector<std::pair<std::string_view, T>>& entries, std::string_view name) {
  const auto found = std::ranges::find_if(entries, [name](const auto& entry) { return entry.first == name; });
  return found == entries.end() ? nullptr : found->second;
}

}  // namespace

NodeContext::NodeContext(Graph& graph, const NodeCall& call)
    : OpBuilder(graph, call.name), call_(call), is_used_(call.attributes.size()) {}

Value* NodeContext::input(size_t index) const {
  INTARSIA_REQUIRE(optional_input(index), "input {} is missing", index);
  return inputs()[index];
}

Values NodeContext::get_required_inputs(size_t begin, std::optional<size_t> end) const {
  Values values;
  for (size_t index = begin; index < end.value_or(inputs().size()); ++index) values.push_back(input(index));
  return values;
}

int NodeContext::input_bits(size_t index) const {
  const int packed = index < call_.input_bits.size() ? call_.input_bits[index] : 0;
  return packed != 0 ? packed : static_cast<int>(8 * size_of(input(index)->type.dtype));
}

Value* NodeContext::get_input_or_attribute(size_t index, std::string_view name) {
  if (Value* value = optional_input(index)) return value;
  const Integers values = get_ints(name);
  return values.empty() ? nullptr : indices(values);
}

Value* NodeContext::require_input_or_attribute(size_t index, std::string_view name) {
  return has_attribute(name) ? indices(get_ints(name)) : input(index);
}

const Attribute* NodeContext::find_attribute(std::string_view name) const {
  const auto found = std::ranges::find(call_.attributes, name, &Attribute::name);
  if (found == call_.attributes.end()) return nullptr;
  is_used_[found - call_.attributes.begin()] = true;
  return &*found;
}

bool NodeContext::has_attribute(std::string_view name) const {
  return find_attribute(name) || get_tensor(name) || find_named_entry(call_.graphs, name);
}

int64_t NodeContext::get_int(std::string_view name, std::optional<int64_t> default_value) const {
  return get_attribute_or<int64_t>(find_attribute(name), name, "an integer", default_value);
}

double NodeContext::get_float(std::string_view name, std::optional<double> default_value) const {
  if (const auto* int_value = get_value_if<int64_t>(find_attribute(name))) return static_cast<double>(*int_value);
  return get_attribute_or<double>(find_attribute(name), name, "a number", default_value);
}

std::string NodeContext::get_string(std::string_view name, std::optional<std::string_view> default_value) const {
  return get_attribute_or<std::string>(find_attribute(name), name, "a string", default_value);
}

Integers NodeContext::get_ints(std::string_view name) const {
  return get_list_attribute<int64_t>(find_attribute(name), name, "a list of integers");
}

std::vector<double> NodeContext::get_floats(std::string_view name) const {
  if (const auto* int_value = get_value_if<Integers>(find_attribute(name)))
    return {int_value->begin(), int_value->end()};
  return get_list_attribute<double>(find_attribute(name), name, "a list of numbers");
}

std::vector<std::string> NodeContext::get_strings(std::string_view name) const {
  return get_list_attribute<std::string>(find_attribute(name), name, "a list of strings");
}

TensorPtr NodeContext::get_tensor(std::string_view name) const { return find_named_entry(call_.tensors, name); }

const GraphProto& NodeContext::get_subgraph(std::string_view name) const {
  const GraphProto* found = find_named_entry(call_.graphs, name);
  INTARSIA_REQUIRE(found, "graph attribute {} is missing", name);
  return *found;
}

DataType NodeContext::get_dtype(std::string_view name, std::optional<DataType> default_value) const {
  return default_value && !has_attribute(name) ? *default_value : to_data_type(get_int(name));
}

const Attribute* NodeContext::find_unused_attribute() const {
  const size_t index = std::find(is_used_.begin(), is_used_.end(), false) - is_used_.begin();
  return index < is_used_.size() ? &call_.attributes[index] : nullptr;
}

}  // namespace intarsia::onnx
