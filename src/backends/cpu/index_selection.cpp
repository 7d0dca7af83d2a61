#include "backends/cpu/index_selection.h"

#include <algorithm>

#include "base/checked_math.h"
#include "ops/indexing/gather.h"

namespace intarsia::cpu {

IndexMapper make_index_mapper(DataType dtype, const Layout& x, int64_t first, int64_t count, int64_t scale) {
  IndexMapper mapper{dtype, {x.shape.begin() + first, x.shape.begin() + first + count}};
  for (int64_t axis = first; axis < first + count; ++axis) mapper.strides.push_back(x.strides[axis] * scale);
  return mapper;
}

Selection::Selection(const Op& op, int64_t rank, const Shape& indices) : axis(0), depth(1), tuple_shape(indices) {
  if (const auto* gather = op.as<ops::Gather>()) {
    axis = normalize_axis(gather->axis, rank);
  } else {
    depth = tuple_shape.back();
    tuple_shape.pop_back();
  }
}

std::optional<Layout> Selection::try_make_view(const Layout& x, const Operand& indices, bool distinct) const {
  if (!indices.data) return std::nullopt;
  std::vector<int64_t> offsets(checked_product(tuple_shape));
  make_index_mapper(indices.type->dtype, x, axis, depth).compute_offsets(indices.data, 0, offsets);
  if (distinct && std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end()) return std::nullopt;
  std::vector<int64_t> strides(tuple_shape.size());
  int64_t block = 1;
  for (size_t i = tuple_shape.size(); i-- > 0; block *= tuple_shape[i]) {
    if (tuple_shape[i] > 1) strides[i] = offsets[block] - offsets[0];
    for (int64_t n = block; n < block * tuple_shape[i]; ++n) {
      if (offsets[n] - offsets[n - block] != strides[i]) return std::nullopt;
    }
  }
  Layout view = x;
  view.offset += offsets[0];
  const auto replace = [&](std::vector<int64_t>& all, const std::vector<int64_t>& part) {
    all.insert(all.erase(all.begin() + axis, all.begin() + axis + depth), part.begin(), part.end());
  };
  replace(view.shape, tuple_shape);
  replace(view.strides, strides);
  return view;
}

}  // namespace intarsia::cpu
