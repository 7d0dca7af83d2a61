#include "base/hash.h"

#define XXH_INLINE_ALL
#include <link.h>
#include <xxhash.h>

#include <algorithm>
#include <format>

#include "base/checked_math.h"

namespace intarsia {
namespace {

std::span<const std::byte> find_build_id_in_notes(std::span<const std::byte> notes, int64_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes.data());
    const size_t descriptor_offset = round_up(sizeof(*note) + note->n_namesz, alignment);
    if (note->n_type == NT_GNU_BUILD_ID) return notes.subspan(descriptor_offset, note->n_descsz);
    notes = notes.subspan(std::min<size_t>(notes.size(), descriptor_offset + round_up(note->n_descsz, alignment)));
  }
  return {};
}

int find_own_build_id(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t own_address = reinterpret_cast<uintptr_t>(&find_own_build_id) - object->dlpi_addr;
  const auto contains_own_address = [&](const auto& segment) {
    return own_address - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, contains_own_address)) return 0;
  auto& id = *static_cast<std::span<const std::byte>*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader reports addresses as integers.
    const auto* notes = reinterpret_cast<const std::byte*>(object->dlpi_addr + segment.p_vaddr);
    id = find_build_id_in_notes({notes, segment.p_memsz}, std::max<int64_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

Digest& Digest::add(std::span<const std::byte> chunk) {
  const XXH128_hash_t chunk_hash = XXH3_128bits(chunk.data(), chunk.size());
  const uint64_t chain_input[] = {low_, high_, chunk_hash.low64, chunk_hash.high64};
  const XXH128_hash_t chained = XXH3_128bits(chain_input, sizeof(chain_input));
  low_ = chained.low64;
  high_ = chained.high64;
  return *this;
}

std::string Digest::to_hex() const { return std::format("{:016x}{:016x}", high_, low_); }

std::span<const std::byte> get_build_id() {
  std::span<const std::byte> id;
  dl_iterate_phdr(find_own_build_id, &id);
  return id;
}

}  // namespace intarsia
