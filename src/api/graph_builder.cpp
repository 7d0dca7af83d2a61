#include "intarsia/graph_builder.h"

#include <algorithm>

#include "api/build_config.h"
#include "api/graph_builder_impl.h"
#include "import/onnx/converter_registry.h"
#include "import/onnx/element_type.h"
#include "ops/custom.h"

namespace intarsia {
namespace {

TensorPtr copy_to_tensor(const ConstTensorHandle& values) {
  const auto tensor = Tensor::allocate(values.type());
  values.copy_to({tensor->mutable_ref().data(), values.byte_size()});
  return tensor;
}

void require_unique_name(const std::vector<IoInfo>& ports, const std::string& name) {
  INTARSIA_REQUIRE(std::ranges::find(ports, name, &IoInfo::name) == ports.end(), "the name \"{}\" is already in use",
                   name);
}

void require_valid_dims(const TensorType& type) {
  INTARSIA_REQUIRE(std::ranges::all_of(type.shape, [](int64_t dim) { return dim >= free_dim; }),
                   "{} has a negative dimension; use free_dim for a dynamic one", to_string(type));
}

}  // namespace

struct GraphBuilder::Contents : std::enable_shared_from_this<Contents> {
  int64_t opset = 0;
  Graph graph;

  static Contents& get(const GraphBuilder& builder) {
    if (!builder.contents_) fail(ErrorCode::invalid_state, "this GraphBuilder has been loaded or moved from");
    return *builder.contents_;
  }

  Symbol make_symbol(const Value* value) const {
    Symbol result;
    result.owner_ = weak_from_this();
    result.id_ = value->id;
    return result;
  }

  std::vector<Symbol> make_symbols(const ops::Values& values) const {
    std::vector<Symbol> result;
    result.reserve(values.size());
    for (const Value* value : values) result.push_back(make_symbol(value));
    return result;
  }

  Value* get_value(const Symbol& symbol) {
    INTARSIA_REQUIRE(symbol.owner_.lock().get() == this, "a symbol is empty, or belongs to another GraphBuilder");
    return &graph.values()[*symbol.id_];
  }

  ops::Values get_optional_values(const std::vector<Symbol>& symbols) {
    ops::Values values;
    for (const Symbol& symbol : symbols) values.push_back(symbol.id_ ? get_value(symbol) : nullptr);
    return values;
  }
};

GraphBuilder::GraphBuilder(std::optional<int64_t> opset) : contents_(std::make_shared<Contents>()) {
  contents_->opset = opset.value_or(onnx::max_supported_opset);
  INTARSIA_REQUIRE(contents_->opset >= 1 && contents_->opset <= onnx::max_supported_opset,
                   "opset must be in [1, {}], got {}", onnx::max_supported_opset, contents_->opset);
}

GraphBuilder::Symbol GraphBuilder::input(std::string name, TensorType type, std::vector<std::string> dim_names) {
  Contents& self = Contents::get(*this);
  require_unique_name(self.graph.inputs(), name);
  require_valid_dims(type);
  INTARSIA_REQUIRE(dim_names.empty() || dim_names.size() == type.shape.size(),
                   "dim_names must be empty or match the rank of {}, got {} names", to_string(type), dim_names.size());
  return self.make_symbol(self.graph.add_input(std::move(name), std::move(type), std::move(dim_names)));
}

void GraphBuilder::output(std::string name, const Symbol& value) {
  Contents& self = Contents::get(*this);
  require_unique_name(self.graph.outputs(), name);
  self.graph.add_output(std::move(name), self.get_value(value));
}

GraphBuilder::Symbol GraphBuilder::constant(const ConstTensorHandle& values) {
  Contents& self = Contents::get(*this);
  return self.make_symbol(self.graph.add_constant(copy_to_tensor(values)));
}

GraphBuilder::Symbol GraphBuilder::state(std::string name, const ConstTensorHandle& initial) {
  Contents& self = Contents::get(*this);
  return self.make_symbol(self.graph.add_state(std::move(name), copy_to_tensor(initial)));
}

void GraphBuilder::update_state(const Symbol& state, const Symbol& next) {
  Contents& self = Contents::get(*this);
  const Value* current = self.get_value(state);
  const TensorType& next_type = self.get_value(next)->type;
  INTARSIA_REQUIRE(std::ranges::count(self.graph.states(), current, &State::current) > 0, "the symbol is not a state");
  INTARSIA_REQUIRE(next_type == current->type, "state \"{}\" has type {}, but its next value has type {}",
                   current->name, to_string(current->type), to_string(next_type));
  self.graph.set_next_state(current, self.get_value(next));
}

GraphBuilder::Symbol GraphBuilder::add(std::string_view op, const std::vector<Symbol>& inputs,
                                       const Attributes& attributes) {
  return add(op, inputs, attributes, 1)[0];
}

std::vector<GraphBuilder::Symbol> GraphBuilder::add(std::string_view op, const std::vector<Symbol>& inputs,
                                                    const Attributes& attributes, size_t output_count) {
  if constexpr (build_config::onnx) {
    Contents& self = Contents::get(*this);
    const size_t dot = op.rfind('.');
    onnx::NodeCall call{.domain = dot == op.npos ? "" : op.substr(0, dot),
                        .type = op.substr(dot + 1),
                        .opset = dot == op.npos ? self.opset : 1,
                        .outputs = std::vector<bool>(output_count, true),
                        .attributes = attributes};
    try {
      const onnx::OpConverter* converter = onnx::find_converter(call.domain, call.type);
      if (!converter) fail(ErrorCode::unsupported, "unknown operator; use add_custom for a plug-in's operator");
      call.inputs = self.get_optional_values(inputs);
      onnx::NodeContext node(self.graph, call);
      ops::Values results = onnx::run_converter(*converter, node);
      const Attribute* unused_attribute = node.find_unused_attribute();
      INTARSIA_REQUIRE(!unused_attribute, "unexpected attribute {}", unused_attribute->name);
      results.resize(output_count);
      INTARSIA_REQUIRE(std::ranges::count(results, nullptr) == 0, "output_count={} exceeds the operator's output count",
                       output_count);
      return self.make_symbols(results);
    } catch (const Error& error) {
      onnx::rethrow_with_node_context(op, "", error);
    }
  }
  build_config::fail_component_disabled("ONNX", "GraphBuilder::add");
}

std::vector<GraphBuilder::Symbol> GraphBuilder::add_custom(std::string domain, std::string type,
                                                           const std::vector<Symbol>& inputs, Attributes attributes,
                                                           std::vector<TensorType> output_types) {
  Contents& self = Contents::get(*this);
  std::ranges::for_each(output_types, require_valid_dims);
  ops::Custom custom{std::move(domain), std::move(type), std::move(attributes), std::move(output_types)};
  return self.make_symbols(self.graph.add_node(std::move(custom), self.get_optional_values(inputs)).outputs);
}

TensorType GraphBuilder::type(const Symbol& value) const { return Contents::get(*this).get_value(value)->type; }

int64_t GraphBuilder::type_code(DataType dtype) {
  if constexpr (build_config::onnx) return onnx::to_onnx_element_type(dtype);
  build_config::fail_component_disabled("ONNX", "GraphBuilder::type_code");
}

Graph take_graph(GraphBuilder&& builder) {
  GraphBuilder::Contents& self = GraphBuilder::Contents::get(builder);
  INTARSIA_REQUIRE(!self.graph.outputs().empty(), "the graph has no outputs; add one with GraphBuilder::output");
  Graph graph = std::move(self.graph);
  builder.contents_.reset();
  return graph;
}

}  // namespace intarsia
