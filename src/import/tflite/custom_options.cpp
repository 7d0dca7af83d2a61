#include "import/tflite/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>

namespace intarsia::tflite {
namespace {

template <typename List>
void add_number_list(const std::string& name, const List& list, Attributes& attributes) {
  std::vector<int64_t> integers;
  std::vector<double> floats;
  for (size_t i = 0; i < list.size(); ++i) {
    if (!list[i].IsNumeric()) return;
    if (!list[i].IsFloat()) integers.push_back(list[i].AsInt64());
    floats.push_back(list[i].AsDouble());
  }
  attributes.push_back(integers.size() == floats.size() ? Attribute{name, integers} : Attribute{name, floats});
}

}  // namespace

Attributes parse_custom_options(std::span<const std::byte> options) {
  if (options.empty()) return {};
  // Copy, because FlexBuffers reads numbers in place and the file may not align them.
  const auto* first = reinterpret_cast<const uint8_t*>(options.data());
  const size_t size = options.size();
  std::vector<uint8_t> bytes(first, first + size);
  bytes.push_back(0);  // The FlexBuffers verifier accepts a key with no null terminator.
  std::vector<uint8_t> visited;
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE || !flexbuffers::VerifyBuffer(bytes.data(), size, &visited) ||
      !flexbuffers::GetRoot(bytes.data(), size).IsMap()) {
    return {{"options", std::string(first, first + size)}};
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), size).AsMap();
  Attributes attributes;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    const std::string name = map.Keys()[i].AsKey();
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsFloat()) attributes.push_back({name, value.AsDouble()});
    if (value.IsIntOrUint() || value.IsBool()) attributes.push_back({name, value.AsInt64()});
    if (value.IsString()) attributes.push_back({name, value.AsString().str()});
    if (value.IsTypedVector()) add_number_list(name, value.AsTypedVector(), attributes);
    if (value.IsUntypedVector()) add_number_list(name, value.AsVector(), attributes);
  }
  return attributes;
}

}  // namespace intarsia::tflite
