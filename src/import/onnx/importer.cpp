#include "import/onnx/importer.h"

#include <set>

#include "base/string_join.h"
#include "import/onnx/converter_registry.h"
#include "import/onnx/file_type_detection.h"
#include "import/onnx/graph_scope.h"
#include "import/onnx/protobuf_reader.h"
#include "ops/support/release_unused_constants.h"

namespace intarsia::onnx {
namespace {

ModelProto decode_with_diagnostics(std::string_view content, const Limits& limits) {
  try {
    return decode_model(content, limits);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_model) throw;
    if (const auto kind = detect_non_model_file(content)) fail(error.code(), "not a model: {}", *kind);
    constexpr char ir_version_field = 0x08;  // All serializers write this field first.
    if (content[0] != ir_version_field) fail(error.code(), "not an ONNX or TFLite model, or its header is corrupt");
    if (is_truncated_message(content)) {
      fail(error.code(), "the ONNX model is truncated after {} bytes; download it again", content.size());
    }
    rethrow_with_context("the ONNX model is corrupt", error);
  }
}

void collect_unsupported_ops(const ModelProto& model, const GraphProto& graph, std::set<std::string>& found) {
  for (const NodeProto& node : graph.nodes) {
    const OpConverter* converter = find_converter(node.domain, node.type);
    if (converter && !converter->convert) found.insert(std::format("{} ({})", converter->name, converter->note));
    if (!converter && !model.find_function(node)) found.insert(make_qualified_name(node.domain, node.type));
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) collect_unsupported_ops(model, *attribute.graph, found);
    }
  }
}

/// Rethrows `error`, listing all unsupported operators if there are any. An unknown operator may be the root cause,
/// because its output types were assumed.
[[noreturn]] void fail_import(const ModelProto& model, const Error& error) {
  std::set<std::string> unsupported;
  collect_unsupported_ops(model, model.graph, unsupported);
  for (const auto& [key, function] : model.functions) collect_unsupported_ops(model, function.body, unsupported);
  if (unsupported.empty()) {
    throw Error(error.code() == ErrorCode::invalid_argument ? ErrorCode::invalid_model : error.code(), error.what());
  }
  fail(ErrorCode::unsupported, "unsupported operators: {}; loading stopped at {}", join_strings(unsupported, ", "),
       error.what());
}

Graph import_content(std::span<const std::byte> bytes, WeightSource weights, LimitTracker& limit_tracker) {
  const ModelProto model = decode_with_diagnostics(as_string_view(bytes), limit_tracker.limits());
  ImportState state{model, std::move(weights), limit_tracker};
  try {
    Graph graph = GraphScope::import_main_graph(state);
    ops::release_unused_constants(graph);
    return graph;
  } catch (const Error& error) {
    fail_import(model, error);
  }
}

}  // namespace

Graph import_model(const std::shared_ptr<const MappedFile>& file, LimitTracker& limit_tracker,
                   ModelSources& model_sources) {
  return import_content(file->bytes(), WeightSource(file, model_sources), limit_tracker);
}

Graph import_model(std::span<const std::byte> bytes, LimitTracker& limit_tracker) {
  return import_content(bytes, WeightSource(), limit_tracker);
}

}  // namespace intarsia::onnx
