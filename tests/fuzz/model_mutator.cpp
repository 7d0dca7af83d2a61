// Changing a varint's length invalidates every enclosing protobuf message, so byte-level mutation rarely puts a large
// or negative integer in an ONNX file. This mutator does, and also writes such values to TFLite fields.
#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

int64_t pick_boundary_value(std::minstd_rand& random) {
  constexpr int powers[] = {0, 1, 2, 3, 8, 16, 31, 32, 61, 62, 63};
  const uint64_t size = (uint64_t{1} << powers[random() % std::size(powers)]) - random() % 2;
  return static_cast<int64_t>(random() % 3 == 0 ? -size : size);
}

/// Returns a copy of `message` with the varint at index `countdown` replaced. Throws if `message` is not a protobuf.
std::string inject_boundary_value(std::string_view message, int64_t& countdown, std::minstd_rand& random, int depth) {
  constexpr int max_depth = 16;
  std::string copy;
  protozero::pbf_writer writer(copy);
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    const uint32_t tag = reader.tag();
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      const int64_t number = reader.get_int64();
      writer.add_int64(tag, countdown-- == 0 ? pick_boundary_value(random) : number);
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
      writer.add_fixed32(tag, reader.get_fixed32());
    } else if (reader.wire_type() == protozero::pbf_wire_type::fixed64) {
      writer.add_fixed64(tag, reader.get_fixed64());
    } else {
      std::string bytes = reader.get_bytes();
      try {
        if (depth < max_depth) bytes = inject_boundary_value(bytes, countdown, random, depth + 1);
      } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): strings and raw data are unchanged.
      }
      writer.add_bytes(tag, bytes);
    }
  }
  return copy;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  if (size >= 8 && file.substr(4, 4) == "TFL3") {
    const auto number = static_cast<int32_t>(pick_boundary_value(random));
    std::memcpy(data + random() % (size / sizeof(number)) * sizeof(number), &number, sizeof(number));
    return size;
  }
  try {
    int64_t countdown = -1;
    inject_boundary_value(file, countdown, random, 0);
    countdown = static_cast<int64_t>(random()) % -countdown;
    const std::string mutated = inject_boundary_value(file, countdown, random, 0);
    if (mutated.size() <= max_size) return std::copy(mutated.begin(), mutated.end(), data) - data;
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): the file is malformed.
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
