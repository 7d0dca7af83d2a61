#include "io/outputs.h"

#include <algorithm>

#include "io/npy.h"
#include "io/tensor_convert.h"
#include "io/zip.h"
#include "support/console.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {

std::vector<Output> collect_outputs(const Model& model, const Results& results, bool raw, Notes& notes) {
  std::vector<Output> outputs;
  for (const TensorInfo& info : model.outputs()) {
    // A model may list one tensor twice.
    if (std::any_of(outputs.begin(), outputs.end(), [&](const Output& o) { return o.name == info.name; })) continue;
    TensorHandle tensor = results.at(info.name);
    if (tensor.type().quantization && raw) {
      tensor =
          TensorHandle::borrow({tensor.dtype(), tensor.shape()}, tensor.host_address(), tensor.byte_size()).clone();
    } else if (tensor.type().quantization) {
      notes.push_back(std::format("dequantized \"{}\" {}", info.name, format_type(info)));
      tensor = to_float32(tensor);
    }
    outputs.push_back({info.name, std::move(tensor)});
  }
  return outputs;
}

std::string format_output(const Output& output) {
  constexpr size_t max_printed_values = 12;
  const std::vector<double> values = to_doubles(output.tensor);
  const int digits = is_floating(output.tensor.dtype()) ? 6 : 17;
  const auto format = [&](double value) { return std::format("{:.{}g}", value, digits); };
  std::string text = join(std::span(values).first(std::min(values.size(), max_printed_values)), format, " ");
  if (values.size() > max_printed_values) {
    const auto [min_value, max_value] = std::minmax_element(values.begin(), values.end());
    text += std::format(" ... (from {} to {})", format(*min_value), format(*max_value));
  }
  return std::format("{} {} {}", escape_control_characters(output.name), to_string(output.tensor.type()), text);
}

void save_outputs(const std::string& path, const std::vector<Output>& outputs) {
  if (has_extension(path, ".npy")) return write_file(path, format_npy(outputs[0].tensor));
  ArchiveWriter archive(path);
  for (const Output& output : outputs) archive.add({output.name + ".npy", format_npy(output.tensor)});
  archive.commit();
}

}  // namespace intarsia::cli
