#include "commands/compare.h"

#include <cmath>
#include <print>

#include "commands/commands.h"
#include "io/tensor_convert.h"
#include "report/json.h"
#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

struct Difference {
  double relative_error = 0;  ///< L2 norm of the difference / L2 norm of the second tensor.
  double max_absolute_error = 0;
  size_t max_error_index = 0;
  std::pair<double, double> values_at_max_error;
};

Difference compute_difference(const ConstTensorHandle& first, const ConstTensorHandle& second) {
  const std::vector<double> a = to_doubles(first);
  const std::vector<double> b = to_doubles(second);
  Difference difference;
  double squared_error = 0;
  double squared_norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(b[i])) squared_norm += b[i] * b[i];
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double absolute_error = std::isfinite(a[i] - b[i]) ? std::abs(a[i] - b[i]) : HUGE_VAL;
    squared_error += absolute_error * absolute_error;
    if (absolute_error > difference.max_absolute_error) difference = {0, absolute_error, i, {a[i], b[i]}};
  }
  difference.relative_error = squared_error == 0 ? 0 : std::sqrt(squared_error / squared_norm);
  return difference;
}

void compare_nodes(const Model& model, const Results& first, const Results& second, double tolerance,
                   Comparison& comparison) {
  for (const NodeDescription& node : model.describe().nodes) {
    for (const TensorInfo& output : node.outputs) {
      const auto a = first.find(output.name);
      const auto b = second.find(output.name);
      if (a == first.end() || b == second.end()) continue;  // The node is in a subgraph.
      std::string description;
      if (a->second.shape() != b->second.shape()) {
        description =
            std::format("shape mismatch: {} vs. {}", to_string(a->second.type()), to_string(b->second.type()));
      } else {
        const Difference d = compute_difference(a->second, b->second);
        comparison.max_relative_error = std::max(comparison.max_relative_error, d.relative_error);
        if (d.relative_error <= tolerance) {
          ++comparison.matching_tensor_count;
          continue;
        }
        description =
            std::format("relative error {:.3g}; max absolute error at index {}: {:g} vs. {:g}", d.relative_error,
                        d.max_error_index, d.values_at_max_error.first, d.values_at_max_error.second);
      }
      comparison.divergence = {node, output.name, a->second.type(), description};
      return;
    }
  }
}

}  // namespace

int execute_command(const CompareCommand& command) {
  std::vector<std::string> backends = command.model.load.backends;
  if (backends.empty()) backends = {"cpu", "reference"};
  if (backends.size() != 2) fail("--backends: expected 2 backends, such as cpu,reference; got {}", backends.size());

  std::vector<Model> models;
  for (const std::string& backend : backends) {
    ModelOptions options = command.model;
    options.load.backends = {backend};
    options.load.output_every_node = true;
    models.push_back(load_model(options).model);
  }
  const InputLoader inputs = load_or_generate_inputs(models[0], command.inputs);
  const Results first = models[0].run(inputs.bindings());
  const Results second = models[1].run(inputs.bindings());

  Comparison comparison{backends};
  compare_nodes(models[0], first, second, command.tolerance, comparison);
  if (command.json) {
    std::println("{}", format_comparison_json(comparison));
  } else if (const auto& divergence = comparison.divergence) {
    std::println("{} and {} first diverge at node {}, {} \"{}\", after {} matching tensors\n  \"{}\" {}: {}",
                 backends[0], backends[1], divergence->node.id, escape_control_characters(divergence->node.op),
                 escape_control_characters(divergence->node.name), comparison.matching_tensor_count,
                 escape_control_characters(divergence->tensor), to_string(divergence->type), divergence->description);
  } else {
    std::println("{} and {} agree on all {} tensors; the largest relative error is {:.3g}", backends[0], backends[1],
                 comparison.matching_tensor_count, comparison.max_relative_error);
  }
  return comparison.divergence ? 1 : 0;
}

}  // namespace intarsia::cli
