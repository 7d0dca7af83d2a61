#pragma once

#include "import/onnx/node_context.h"

namespace intarsia::onnx {

/// The latest opset of the default domain that the converters implement.
inline constexpr int64_t max_supported_opset = 27;

/// Emits the ops for a node and returns its outputs in order. An omitted output may be null or absent.
///
/// Invalid input fails an INTARSIA_REQUIRE. Valid input that is not implemented throws ErrorCode::unsupported.
using ConvertFn = Values (*)(NodeContext&);

/// The converter for one ONNX operator, for all opsets.
struct OpConverter {
  std::string_view name;        ///< "Conv", or with its domain, "com.microsoft.QGemm".
  ConvertFn convert = nullptr;  ///< Null for an unsupported operator.
  std::string_view note = {};   ///< For docs/operators.md: limitations, or why it is unsupported.
};

using OpConverters = std::span<const OpConverter>;

/// The converters of each file in converters/.
OpConverters get_elementwise_converters();
OpConverters get_attention_converters();
OpConverters get_classification_converters();
OpConverters get_convolution_converters();
OpConverters get_matmul_converters();
OpConverters get_normalization_converters();
OpConverters get_recurrent_converters();
OpConverters get_resize_and_roi_converters();
OpConverters get_signal_converters();
OpConverters get_control_flow_converters();
OpConverters get_einsum_converters();
OpConverters get_contrib_fused_converters();
OpConverters get_constant_converters();
OpConverters get_indexing_converters();
OpConverters get_data_movement_converters();
OpConverters get_reduction_converters();
OpConverters get_quantization_converters();
OpConverters get_contrib_quantized_converters();
OpConverters get_unsupported_converters();
OpConverters get_tfidf_converters();

/// Returns an operator's name in the format of OpConverter::name.
std::string make_qualified_name(std::string_view domain, std::string_view type);

/// Returns the converter for an operator, or null.
const OpConverter* find_converter(std::string_view domain, std::string_view type);

/// Returns all converters, sorted by name.
const std::vector<OpConverter>& get_all_converters();

/// Calls `converter.convert`. If that is null, throws ErrorCode::unsupported with `converter.note`.
Values run_converter(const OpConverter& converter, NodeContext& node);

/// Rethrows `error` prefixed with the node's `type` and `name`, unless it already has that prefix.
[[noreturn]] void rethrow_with_node_context(std::string_view type, std::string_view name, const Error& error);

}  // namespace intarsia::onnx
