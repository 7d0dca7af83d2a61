#include "ir/verifier.h"

#include <algorithm>

#include "base/error.h"
#include "ir/shapes.h"

namespace intarsia {
namespace {

bool are_types_compatible(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype &&
         (!a.has_rank || !b.has_rank || std::ranges::equal(a.shape, b.shape, are_dims_compatible));
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph), uses_(graph.value_count()) {}

  void run() {
    for (const IoInfo& input : graph_.inputs()) define(input.value);
    for (const State& state : graph_.states()) define(state.current);
    for (const Node& node : graph_.nodes()) {
      try {
        check_node(node);
      } catch (const Error& error) {
        rethrow_with_context(node.get_label(), error);
      }
    }
    for (const IoInfo& output : graph_.outputs()) ++record_use(output.value).output_use_count;
    for (const State& state : graph_.states()) ++record_use(state.next).output_use_count;
    for (ValueUses& uses : uses_) {
      if (!uses.value) continue;
      std::vector<const Node*> recorded(uses.value->users.begin(), uses.value->users.end());
      std::ranges::sort(recorded);
      std::ranges::sort(uses.users);
      INTARSIA_REQUIRE(recorded == uses.users && uses.output_use_count == uses.value->output_use_count,
                       "the use list of %{} does not match its uses", uses.value->id);
    }
  }

 private:
  struct ValueUses {
    const Value* value = nullptr;  // Null until it is defined.
    std::vector<const Node*> users;
    int output_use_count = 0;
  };

  ValueUses& get_uses(const Value* value) {
    INTARSIA_REQUIRE(value->id < uses_.size(), "%{} belongs to another graph", value->id);
    return uses_[value->id];
  }

  void define(const Value* value) {
    INTARSIA_REQUIRE(!get_uses(value).value, "%{} is defined twice", value->id);
    get_uses(value).value = value;
  }

  ValueUses& record_use(const Value* value) {
    ValueUses& uses = get_uses(value);
    if (!uses.value && value->constant) {
      INTARSIA_REQUIRE(value->type == value->constant->type(), "%{} has type {}, but its constant has type {}",
                       value->id, to_string(value->type), to_string(value->constant->type()));
      uses.value = value;
    }
    INTARSIA_REQUIRE(uses.value == value, "%{} is used before it is defined", value->id);
    return uses;
  }

  void check_node(const Node& node) {
    for (const Value* input : node.inputs) {
      if (input) record_use(input).users.push_back(&node);
    }
    for (const auto& subgraph : node.op.subgraphs()) Verifier(*subgraph).run();
    const Types types = node.op.infer(Inputs(node.operands()));
    INTARSIA_REQUIRE(types.size() == node.outputs.size(), "output count is {}, expected {}", node.outputs.size(),
                     types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      const Value* output = node.outputs[i];
      INTARSIA_REQUIRE(output->producer == &node, "the producer of %{} is another node", output->id);
      INTARSIA_REQUIRE(are_types_compatible(output->type, types[i]), "output {} has type {}, expected {}", i,
                       to_string(output->type), to_string(types[i]));
      define(output);
    }
  }

  const Graph& graph_;
  std::vector<ValueUses> uses_;  // By value id.
};

}  // namespace

void verify(const Graph& graph) {
  try {
    Verifier(graph).run();
  } catch (const Error& error) {
    fail(ErrorCode::internal, "the graph is inconsistent: {}", error.what());
  }
}

}  // namespace intarsia
