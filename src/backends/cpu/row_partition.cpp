#include "backends/cpu/row_partition.h"

namespace intarsia::cpu {

bool partition_by_rows(std::span<BufferView> views) {
  const Shape rows = get_row_shape(views[0].layout.shape);
  std::vector<Layout> layouts;
  layouts.reserve(views.size());
  if (rows[0] > 1) {
    for (const BufferView& view : views) {
      std::optional<Layout> layout = view.layout.try_reshape(rows);
      if (!layout) break;
      layouts.push_back(std::move(*layout));
    }
  }
  const bool is_row_wise = layouts.size() == views.size();
  if (!is_row_wise) {
    layouts.clear();
    for (BufferView& view : views) layouts.push_back(std::move(view.layout));
    coalesce_axes(layouts);
  }
  for (size_t i = 0; i < views.size(); ++i) views[i].layout = std::move(layouts[i]);
  return is_row_wise;
}

}  // namespace intarsia::cpu
