#pragma once

#include <utility>

#include "image/preprocess.h"
#include "intarsia/model.h"
#include "io/files.h"

/// Loads model inputs from command-line arguments.
namespace intarsia::cli {

struct InputOptions {
  std::vector<std::string> files;   ///< Each "[NAME=]FILE", or "NAME=NUMBER".
  std::vector<std::string> shapes;  ///< Each "[NAME=]1,3,224,224".
  PixelOptions pixels;
  size_t max_bytes = default_input_limit;  ///< Per file, both on disk and decoded.
};

/// Returns the names and types of `inputs`, for an error message.
std::string format_input_list(const std::vector<TensorInfo>& inputs);

/// One argument of -i. `name` is empty if the argument has no "NAME=" prefix.
struct InputArgument {
  std::string name;
  std::string path;
};
std::vector<InputArgument> parse_input_arguments(const std::vector<TensorInfo>& inputs,
                                                 const std::vector<std::string>& texts);

/// The input values for one run. Copies share the values read so far. `model` and `options` must outlive this object.
class InputLoader {
 public:
  InputLoader(const Model& model, const InputOptions& options);

  /// Reads named arguments first, then assigns each unnamed argument to the first unset input.
  void read(std::span<const InputArgument> arguments);

  /// Throws if --mean, --std or --bgr is set and no image has been read.
  void check_pixel_options_used() const;

  /// Fills each unset input with seeded random values, or with ones if it is an unquantized integer tensor.
  void generate_missing_inputs();

  /// Returns and clears the notes on input conversions since the last call.
  Notes take_notes() { return std::exchange(notes_, {}); }

  /// The bindings are valid for the lifetime of this object.
  std::vector<InputBinding> bindings() const;

 private:
  void read_argument(const std::string& name, const std::string& path);
  void read_npz(const std::string& name, const std::string& path);
  void set_array(const TensorInfo& input, std::string_view path, const TensorHandle& array);
  void set_value(const TensorInfo& input, TensorHandle value);
  const TensorInfo& resolve_input(const std::string& name) const;
  TensorInfo apply_shape_option(const TensorInfo& input) const;
  Shape resolve_fill_shape(const TensorInfo& input) const;

  const std::vector<TensorInfo>& model_inputs_;
  const PixelOptions& pixel_options_;
  size_t max_bytes_;
  std::vector<InputShape> shapes_;
  std::map<std::string, TensorHandle> values_;
  bool has_image_ = false;
  Notes notes_;
};

/// Reads `options.files`, generates the remaining inputs, and prints the notes.
InputLoader load_or_generate_inputs(const Model& model, const InputOptions& options);

/// Parses "[NAME=]1,3,224,224". A shape without a name applies to every input that has a free dimension.
std::vector<InputShape> parse_shapes(const std::vector<TensorInfo>& inputs, const std::vector<std::string>& texts);

}  // namespace intarsia::cli
