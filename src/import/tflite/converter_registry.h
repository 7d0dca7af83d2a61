#pragma once

#include "import/tflite/node_context.h"

namespace intarsia::tflite {

/// The converter for one TFLite operator.
///
/// `convert` emits ops and returns the outputs in order, with null for an output that it bound itself. Invalid input
/// fails an INTARSIA_REQUIRE. Valid input that is not implemented throws ErrorCode::unsupported, reported as "NAME
/// (message)".
struct OpConverter {
  std::string_view name;  ///< A builtin name, such as "CONV_2D", or a custom operator name.
  Values (*convert)(NodeContext&) = nullptr;
  std::string_view note = {};  ///< For docs/operators.md: limitations.
  bool supports_complex = false;
};

using OpConverters = std::span<const OpConverter>;

/// The converters of each file in converters/.
OpConverters get_control_flow_converters();
OpConverters get_convolution_converters();
OpConverters get_fully_connected_converters();
OpConverters get_detection_converters();
OpConverters get_elementwise_converters();
OpConverters get_indexing_converters();
OpConverters get_data_movement_converters();
OpConverters get_recurrent_converters();
OpConverters get_reduction_converters();
OpConverters get_signal_converters();

/// Returns the converter for an operator, or null.
const OpConverter* find_converter(std::string_view name);

/// Returns all converters, sorted by name.
const std::vector<OpConverter>& get_all_converters();

}  // namespace intarsia::tflite
