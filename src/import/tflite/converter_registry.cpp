#include "import/tflite/converter_registry.h"

#include <algorithm>

namespace intarsia::tflite {

const std::vector<OpConverter>& get_all_converters() {
  static const std::vector<OpConverter> registry = [] {
    std::vector<OpConverter> converters;
    for (const OpConverters group :
         {get_control_flow_converters(), get_convolution_converters(), get_fully_connected_converters(),
          get_detection_converters(), get_elementwise_converters(), get_indexing_converters(),
          get_data_movement_converters(), get_recurrent_converters(), get_reduction_converters(),
          get_signal_converters()}) {
      converters.append_range(group);
    }
    std::ranges::sort(converters, {}, &OpConverter::name);
    return converters;
  }();
  return registry;
}

const OpConverter* find_converter(std::string_view name) {
  const auto found = std::ranges::lower_bound(get_all_converters(), name, {}, &OpConverter::name);
  return found != get_all_converters().end() && found->name == name ? &*found : nullptr;
}

}  // namespace intarsia::tflite
