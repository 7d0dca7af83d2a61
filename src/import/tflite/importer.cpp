#include "import/tflite/importer.h"

#include "base/string_join.h"
#include "import/tflite/node_context.h"
#include "ops/support/release_unused_constants.h"

namespace intarsia::tflite {
namespace {

struct NamedTensorIndex {
  std::string name;
  int64_t tensor;
};

/// A subgraph and the names of its inputs and outputs in the API.
struct EntryPoint {
  int64_t subgraph = 0;
  std::vector<NamedTensorIndex> inputs;
  std::vector<NamedTensorIndex> outputs;
};

const schema::Signature& find_signature(const schema::Model& model, std::string_view key) {
  std::set<std::string> keys;
  for (size_t i = 0; i < get_size(model.signatures()); ++i) {
    const schema::Signature& signature = *model.signatures()->Get(i);
    if (to_std_string(signature.key()) == key) return signature;
    keys.insert(to_std_string(signature.key()));
  }
  fail(ErrorCode::invalid_argument, "there is no signature \"{}\"; the model has {}", key,
       keys.empty() ? "none" : join_strings(keys, ", "));
}

std::vector<NamedTensorIndex> get_signature_tensors(
    const flatbuffers::Vector<flatbuffers::Offset<schema::NamedTensor>>* tensor_maps) {
  std::vector<NamedTensorIndex> named_tensors(get_size(tensor_maps));
  for (size_t i = 0; i < named_tensors.size(); ++i)
    named_tensors[i] = {to_std_string(tensor_maps->Get(i)->name()), tensor_maps->Get(i)->tensor()};
  return named_tensors;
}

/// Tensor names may be empty or duplicated. Such an input or output is named from `role` and its index.
std::vector<NamedTensorIndex> assign_tensor_names(const schema::Subgraph& subgraph, const Integers& tensors,
                                                  std::string_view role) {
  std::vector<NamedTensorIndex> named_tensors;
  std::set<std::string> used_names{""};
  for (const int64_t tensor : tensors) {
    std::string name = to_std_string(get_entry(subgraph.tensors(), tensor, "tensor").name());
    while (!used_names.insert(name).second)
      name = std::format("{}_{}", name.empty() ? role : name, named_tensors.size());
    named_tensors.push_back({std::move(name), tensor});
  }
  return named_tensors;
}

EntryPoint make_entry_point(const schema::Model& model, const schema::Signature* signature) {
  if (signature)
    return {signature->subgraph(), get_signature_tensors(signature->inputs()),
            get_signature_tensors(signature->outputs())};
  const schema::Subgraph& main = get_entry(model.subgraphs(), 0, "subgraph");
  return {0, assign_tensor_names(main, to_vector(main.inputs()), "input"),
          assign_tensor_names(main, to_vector(main.outputs()), "output")};
}

Graph convert_entry_point(ImportState& state, const EntryPoint& entry_point) {
  Graph graph;
  TargetGraph target{graph, true};
  GraphScope scope(state, entry_point.subgraph, target);
  for (const NamedTensorIndex& named_tensor : entry_point.inputs) {
    scope.bind(named_tensor.tensor,
               {graph.add_input(named_tensor.name, get_declared_type(scope.tensor(named_tensor.tensor)))});
  }
  std::vector<Binding> inputs;
  for (const int64_t tensor : to_vector(scope.subgraph().inputs())) inputs.push_back(scope.resolve(tensor));
  scope.convert(inputs);
  for (const NamedTensorIndex& named_tensor : entry_point.outputs) {
    graph.add_output(named_tensor.name, scope.resolve_value(named_tensor.tensor), {},
                     get_declared_type(scope.tensor(named_tensor.tensor)).shape);
  }
  for (const auto& [name, current] : target.variable_states) graph.set_next_state(current, target.variables[name]);
  ops::release_unused_constants(graph);
  return graph;
}

Graph import_file(const ModelFile& file, LimitTracker& limit_tracker, std::string_view key) {
  const schema::Signature* signature = key.empty() ? nullptr : &find_signature(file.model(), key);
  ImportState state{file, limit_tracker};
  std::string error_suffix;
  try {
    Graph graph = convert_entry_point(state, make_entry_point(file.model(), signature));
    if (state.unsupported.empty()) return graph;
  } catch (const Error& error) {
    if (state.unsupported.empty() && state.custom_operators.empty()) {
      if (error.code() == ErrorCode::unsupported) rethrow_with_context("unsupported TFLite model", error);
      throw Error(error.code() == ErrorCode::invalid_argument ? ErrorCode::invalid_model : error.code(), error.what());
    }
    error_suffix = std::format("; loading stopped at {}", error.what());
  }
  state.unsupported.merge(state.custom_operators);
  fail(ErrorCode::unsupported, "unsupported operators: {}{}", join_strings(state.unsupported, ", "), error_suffix);
}

}  // namespace

Graph import_model(const std::shared_ptr<const MappedFile>& file, LimitTracker& limit_tracker,
                   std::string_view signature) {
  return import_file(ModelFile(file->bytes(), file), limit_tracker, signature);
}

Graph import_model(std::span<const std::byte> bytes, LimitTracker& limit_tracker, std::string_view signature) {
  return import_file(ModelFile(bytes, nullptr), limit_tracker, signature);
}

}  // namespace intarsia::tflite
