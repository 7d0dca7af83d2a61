#include "io/input_loader.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "image/decode.h"
#include "intarsia/onnx_tensor.h"
#include "io/npy.h"
#include "io/tensor_convert.h"
#include "io/zip.h"
#include "support/console.h"
#include "support/error.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

const TensorInfo* find_input(const std::vector<TensorInfo>& inputs, std::string_view name) {
  const auto found = std::find_if(inputs.begin(), inputs.end(), [&](const TensorInfo& i) { return i.name == name; });
  return found == inputs.end() ? nullptr : &*found;
}

const TensorInfo& get_input(const std::vector<TensorInfo>& inputs, std::string_view name) {
  const TensorInfo* input = find_input(inputs, name);
  if (!input) fail("the model has no input \"{}\"; the model inputs are {}", name, format_input_list(inputs));
  return *input;
}

/// Splits "NAME=VALUE" or "VALUE". Both names and paths may contain an equals sign.
InputArgument split_argument(const std::vector<TensorInfo>& inputs, const std::string& argument) {
  for (const TensorInfo& input : inputs) {
    if (argument.starts_with(input.name + '=')) return {input.name, argument.substr(input.name.size() + 1)};
  }
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || access(argument.c_str(), F_OK) == 0) return {"", argument};
  return {get_input(inputs, argument.substr(0, equals)).name, argument.substr(equals + 1)};
}

std::optional<double> try_parse_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && access(text.c_str(), F_OK) != 0 ? std::optional(number) : std::nullopt;
}

Shape parse_dims(const std::string& text) {
  Shape shape;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    const auto [next, error] = std::from_chars(&text[offset], text.data() + text.size(), shape.emplace_back());
    offset = next - text.data();
    if (error != std::errc() || shape.back() < 0 || (offset < text.size() && *next != ',' && *next != 'x')) {
      fail("--shape: expected dimensions such as 1,3,224,224, got \"{}\"", text);
    }
  }
  return shape;
}

TensorHandle generate_tensor(TensorType type) {
  const bool is_random = is_floating(type.dtype) || type.quantization;
  const double range = type.quantization ? 100 : 1;
  type.quantization = nullptr;
  std::vector<double> values(type.element_count(), 1);
  std::array<unsigned short, 3> seed{1, 2, 3};
  if (is_random) std::generate(values.begin(), values.end(), [&] { return range * erand48(seed.data()); });
  return from_doubles(std::move(values), type);
}

}  // namespace

std::string format_input_list(const std::vector<TensorInfo>& inputs) {
  return join(inputs, [](const TensorInfo& input) { return std::format("\"{}\" {}", input.name, format_type(input)); });
}

std::vector<InputShape> parse_shapes(const std::vector<TensorInfo>& inputs, const std::vector<std::string>& texts) {
  std::vector<InputShape> shapes;
  for (const std::string& text : texts) {
    const auto [name, dims] = split_argument(inputs, text);
    const size_t previous_count = shapes.size();
    for (const TensorInfo& input : inputs) {
      if (name.empty() ? !input.type.is_static() : input.name == name) shapes.push_back({input.name, parse_dims(dims)});
    }
    if (shapes.size() == previous_count)
      fail("--shape: no input has a free dimension; the model inputs are {}", format_input_list(inputs));
  }
  return shapes;
}

std::vector<InputArgument> parse_input_arguments(const std::vector<TensorInfo>& inputs,
                                                 const std::vector<std::string>& texts) {
  std::vector<InputArgument> arguments;
  arguments.reserve(texts.size());
  for (const std::string& text : texts) arguments.push_back(split_argument(inputs, text));
  return arguments;
}

InputLoader load_or_generate_inputs(const Model& model, const InputOptions& options) {
  InputLoader inputs(model, options);
  inputs.read(parse_input_arguments(model.inputs(), options.files));
  inputs.check_pixel_options_used();
  inputs.generate_missing_inputs();
  print_notes(inputs.take_notes());
  return inputs;
}

InputLoader::InputLoader(const Model& model, const InputOptions& options)
    : model_inputs_(model.inputs()),
      pixel_options_(options.pixels),
      max_bytes_(options.max_bytes),
      shapes_(parse_shapes(model_inputs_, options.shapes)) {
  if (std::count(pixel_options_.stddev.begin(), pixel_options_.stddev.end(), 0) > 0)
    fail("--std values must be nonzero");
}

void InputLoader::read(std::span<const InputArgument> arguments) {
  for (const bool is_named : {true, false}) {
    for (const auto& [name, path] : arguments) {
      if (name.empty() != is_named) read_argument(name, path);
    }
  }
}

void InputLoader::check_pixel_options_used() const {
  if ((pixel_options_.has_normalization() || pixel_options_.bgr) && !has_image_) {
    fail("--mean, --std and --bgr apply to images, but no input is an image");
  }
}

void InputLoader::read_argument(const std::string& name, const std::string& path) {
  if (const std::optional<double> number = name.empty() ? std::nullopt : try_parse_number(path)) {
    const TensorInfo& input = resolve_input(name);
    const TensorType type = input.type.with_shape(resolve_fill_shape(input));
    if (!is_floating(type.dtype) && !type.quantization && *number != std::trunc(*number)) {
      fail("input \"{}\" is {}, but {} is not an integer", name, format_type(input), path);
    }
    return set_value(input, from_doubles(std::vector<double>(type.element_count(), *number), type));
  }
  const std::string file = read_file(path, max_bytes_);
  with_error_context(path, [&] {
    if (file.starts_with(npy_magic)) return set_array(resolve_input(name), path, parse_npy(file));
    if (file.starts_with("PK")) return read_npz(name, path);
    if (is_image(file)) {
      const TensorInfo& input = resolve_input(name);
      has_image_ = true;
      return set_value(input,
                       load_image_input(path, file, apply_shape_option(input), pixel_options_, max_bytes_, notes_));
    }
    if (file.empty()) fail("the file is empty");
    if (!has_extension(path, ".pb"))
      fail("unsupported file format; expected a .npy, .npz, ONNX .pb, PNG, JPEG or BMP file");
    const NamedTensor tensor = read_onnx_tensor(std::as_bytes(std::span(file)));
    set_array(resolve_input(name.empty() && find_input(model_inputs_, tensor.name) ? tensor.name : name), path,
              tensor.value);
  });
}

void InputLoader::read_npz(const std::string& name, const std::string& path) {
  std::vector<ArchiveEntry> entries = read_archive(path, ".npy", max_bytes_);
  for (ArchiveEntry& entry : entries) entry.name.resize(entry.name.size() - 4);
  if (!name.empty() && entries.size() > 1)
    std::erase_if(entries, [&](const ArchiveEntry& e) { return e.name != name; });
  if (entries.empty()) fail("the archive contains no array{}", name.empty() ? "" : std::format(" named \"{}\"", name));
  for (const ArchiveEntry& entry : entries) {
    // numpy.savez names positional arrays arr_0, arr_1 and so on.
    const bool is_unnamed = entry.name.starts_with("arr_") && !find_input(model_inputs_, entry.name);
    set_array(resolve_input(name.empty() && !is_unnamed ? entry.name : name), path, parse_npy(entry.contents));
  }
}

void InputLoader::set_array(const TensorInfo& input, std::string_view path, const TensorHandle& array) {
  if (std::optional<TensorHandle> image = try_convert_pixel_array(path, array, input, pixel_options_, notes_)) {
    has_image_ = true;
    return set_value(input, std::move(*image));
  }
  // Per-channel scales are valid only for the declared shape. For any other shape, the run reports the mismatch.
  const auto& quantization = input.type.quantization;
  if (quantization && is_floating(array.dtype()) && (quantization->per_tensor() || array.shape() == input.type.shape)) {
    notes_.push_back(std::format("{}: quantized -> \"{}\" {}", path, input.name, format_type(input)));
    return set_value(input, from_doubles(to_doubles(array), input.type.with_shape(array.shape())));
  }
  set_value(input, array);
}

void InputLoader::set_value(const TensorInfo& input, TensorHandle value) {
  if (!values_.emplace(input.name, std::move(value)).second)
    fail("input \"{}\" is specified more than once", input.name);
}

const TensorInfo& InputLoader::resolve_input(const std::string& name) const {
  if (!name.empty()) return get_input(model_inputs_, name);
  for (const TensorInfo& input : model_inputs_) {
    if (!values_.contains(input.name)) return input;
  }
  fail("every input already has a value; the model inputs are {}", format_input_list(model_inputs_));
}

TensorInfo InputLoader::apply_shape_option(const TensorInfo& input) const {
  for (const InputShape& input_shape : shapes_) {
    if (input_shape.name == input.name) return {input.name, input.type.with_shape(input_shape.shape)};
  }
  return input;
}

Shape InputLoader::resolve_fill_shape(const TensorInfo& input) const {
  const TensorType type = apply_shape_option(input).type;
  Shape shape = type.shape;
  if (!shape.empty() && shape[0] == free_dim) shape[0] = 1;
  if (!type.has_rank || std::count(shape.begin(), shape.end(), free_dim) > 0) {
    fail("input \"{}\" is {}: pass a file with -i, or a shape with --shape", input.name, format_type(input));
  }
  return shape;
}

void InputLoader::generate_missing_inputs() {
  for (const TensorInfo& input : model_inputs_) {
    if (values_.contains(input.name)) continue;
    set_value(input, generate_tensor(input.type.with_shape(resolve_fill_shape(input))));
    notes_.push_back(std::format("generated input \"{}\" {}", input.name, to_string(values_[input.name].type())));
  }
}

std::vector<InputBinding> InputLoader::bindings() const {
  std::vector<InputBinding> bindings;
  bindings.reserve(values_.size());
  for (const auto& [name, value] : values_) {
    bindings.emplace_back(name, HostView<const void>{value.dtype(), value.shape(), value.host_address()});
  }
  return bindings;
}

}  // namespace intarsia::cli
