#include "import/onnx/converter_registry.h"

#include <algorithm>

namespace intarsia::onnx {

const std::vector<OpConverter>& get_all_converters() {
  static const std::vector<OpConverter> registry = [] {
    std::vector<OpConverter> converters;
    for (const OpConverters group : {
             get_elementwise_converters(),  get_attention_converters(),      get_classification_converters(),
             get_convolution_converters(),  get_matmul_converters(),         get_normalization_converters(),
             get_recurrent_converters(),    get_resize_and_roi_converters(), get_signal_converters(),
             get_control_flow_converters(), get_einsum_converters(),         get_contrib_fused_converters(),
             get_constant_converters(),     get_indexing_converters(),       get_data_movement_converters(),
             get_reduction_converters(),    get_quantization_converters(),   get_contrib_quantized_converters(),
             get_unsupported_converters(),  get_tfidf_converters(),
         }) {
      converters.append_range(group);
    }
    std::ranges::sort(converters, {}, &OpConverter::name);
    return converters;
  }();
  return registry;
}

std::string make_qualified_name(std::string_view domain, std::string_view type) {
  return domain.empty() ? std::string(type) : std::format("{}.{}", domain, type);
}

const OpConverter* find_converter(std::string_view domain, std::string_view type) {
  // Otherwise `type` could include a domain prefix and match a converter that dispatches on the unqualified type.
  if (type.contains('.')) return nullptr;
  const std::string name = make_qualified_name(domain, type);
  const auto found = std::ranges::lower_bound(get_all_converters(), name, {}, &OpConverter::name);
  return found != get_all_converters().end() && found->name == name ? &*found : nullptr;
}

Values run_converter(const OpConverter& converter, NodeContext& node) {
  if (!converter.convert) fail(ErrorCode::unsupported, "{}", converter.note);
  return converter.convert(node);
}

void rethrow_with_node_context(std::string_view type, std::string_view name, const Error& error) {
  const std::string label = name.empty() ? std::string(type) : std::format("{} \"{}\"", type, name);
  if (std::string_view(error.what()).starts_with(label + ':')) throw Error(error);
  rethrow_with_context(label, error);
}

}  // namespace intarsia::onnx
