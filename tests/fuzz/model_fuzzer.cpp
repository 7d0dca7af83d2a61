// Fuzzes loading an ONNX or TFLite file and running it once.
#include "any_inputs.h"
#include "fuzzing.h"

namespace intarsia::fuzz {
namespace {

constexpr Limits small_limits{.nodes = 2000, .memory = 1 << 20, .generated = 1 << 20};

void load_and_run(std::span<const std::byte> file) {
  static const Runtime runtime({.threads = 1});
  const Model model = runtime.load(file, {.limits = small_limits});
  model.describe();
  const test::ZeroInputs inputs(model, small_limits.memory);
  // Even-sized files run on zeros. Odd-sized files use their own bytes as input data, to cover all other values.
  for (const TensorHandle& value : inputs.values) {
    if (file.size() % 2 == 0) break;
    const std::byte mask{static_cast<uint8_t>(value.dtype() == DataType::boolean ? 1 : 0xff)};
    size_t offset = 0;
    for (std::byte& byte : value.bytes()) byte = file[offset++ % file.size()] & mask;
  }
  model.run(inputs.bindings, {}, {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200)});
}

}  // namespace
}  // namespace intarsia::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  intarsia::fuzz::ignore_expected_errors([&] { intarsia::fuzz::load_and_run(std::as_bytes(std::span(data, size))); });
  return 0;
}
