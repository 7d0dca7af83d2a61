#include "report/arena_svg.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>

#include "report/markup.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

constexpr double svg_width = 1000;
constexpr double svg_height = 480;
constexpr double plot_left = 80;
constexpr double plot_right = svg_width - 20;
constexpr double plot_top = 74;
constexpr double plot_bottom = svg_height - 44;

constexpr std::array<std::string_view, 6> block_colors{"#7fb2d9", "#a5cbe6", "#86c5b5",
                                                       "#b0dbc9", "#9ba9dd", "#c0c8ec"};
constexpr std::string_view scratch_color = "#c9c9c9";
constexpr std::string_view band_color = "#f2c75c";
constexpr std::string_view live_bytes_color = "#23313f";
constexpr std::string_view lower_bound_color = "#c8372d";

class ArenaRenderer {
 public:
  explicit ArenaRenderer(const ArenaDiagram& diagram) : diagram_(diagram) {
    for (const ArenaDiagram::Block& block : diagram.blocks) {
      live_bytes_[block.allocation.start] += block.allocation.size;
      live_bytes_[block.allocation.end] -= block.allocation.size;
    }
    size_t bytes = 0;
    for (auto& [step, change] : live_bytes_) lower_bound_ = std::max(lower_bound_, change = bytes += change);
    if (live_bytes_.empty()) live_bytes_ = {{0, 0}, {1, 0}};
    first_step_ = static_cast<double>(live_bytes_.begin()->first);
    last_step_ = std::max(static_cast<double>(live_bytes_.rbegin()->first), std::nextafter(first_step_, HUGE_VAL));
    for (const ArenaDiagram::Band& band : diagram.bands) {
      first_step_ = std::min(first_step_, static_cast<double>(band.step));
      last_step_ = std::max(last_step_, static_cast<double>(band.step + 1));
    }
  }

  std::string render_svg() {
    append_line(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12">)"
        R"(<rect width="{0}" height="{1}" fill="white"/>)",
        svg_width, svg_height);
    append_line(R"(<text x="{}" y="22" font-size="15" font-weight="bold">{}: {} for {} blocks</text>)", plot_left,
                escape_markup(diagram_.title), format_bytes(diagram_.size), diagram_.blocks.size());
    draw_legend();
    for (const ArenaDiagram::Band& band : diagram_.bands) {
      append_line(
          R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}" stroke="white"><title>{}</title></rect>)",
          step_to_x(band.step), plot_top - 14, step_to_x(band.step + 1) - step_to_x(band.step), 9, band_color,
          escape_markup(band.label));
    }
    draw_axes();
    for (size_t index = 0; index < diagram_.blocks.size(); ++index) draw_block(diagram_.blocks[index], index);
    draw_live_bytes();
    return svg_ + "</svg>\n";
  }

 private:
  template <typename... Args>
  void append_line(std::format_string<Args...> format, Args&&... args) {
    svg_.append(std::format(format, std::forward<Args>(args)...)).push_back('\n');
  }

  double step_to_x(double step) const {
    return plot_left + (step - first_step_) / (last_step_ - first_step_) * (plot_right - plot_left);
  }
  double bytes_to_y(double bytes) const {
    return plot_bottom - bytes / std::max<double>(diagram_.size, 1) * (plot_bottom - plot_top);
  }

  void draw_legend() {
    double left = plot_left;
    const auto draw_entry = [&](std::string_view color, double height, std::string_view label) {
      append_line(R"(<rect x="{}" y="{}" width="16" height="{}" fill="{}"/><text x="{}" y="46">{}</text>)", left,
                  42 - height / 2, height, color, left + 21, label);
      left += 42 + 6.5 * static_cast<double>(label.size());
    };
    draw_entry(block_colors[0], 12, "block");
    const auto is_scratch = [](const ArenaDiagram::Block& block) { return block.is_scratch; };
    if (std::any_of(diagram_.blocks.begin(), diagram_.blocks.end(), is_scratch))
      draw_entry(scratch_color, 12, "scratch");
    if (!diagram_.bands.empty()) draw_entry(band_color, 9, "band of several nodes");
    draw_entry(live_bytes_color, 2, "live bytes");
    draw_entry(lower_bound_color, 2, "bound: " + format_bytes(lower_bound_));
  }

  void draw_axes() {
    for (int quarter = 0; quarter <= 4; ++quarter) {
      const size_t bytes = quarter == 4 ? diagram_.size : diagram_.size / 4 * quarter;
      append_line(R"(<path d="M{} {:.2f}H{}" stroke="#e4e4e4"/><text x="{}" y="{:.2f}" text-anchor="end">{}</text>)",
                  plot_left, bytes_to_y(bytes), plot_right, plot_left - 6, bytes_to_y(bytes) + 4, format_bytes(bytes));
    }
    const double decade = std::pow(10, std::floor(std::log10(std::max((last_step_ - first_step_) / 2, 1.0))));
    const double decades = (last_step_ - first_step_) / decade;
    const double tick_interval = decade * (decades > 10 ? 2 : decades < 5 && decade > 1 ? 0.5 : 1);
    for (int tick = 0; tick <= 10; ++tick) {
      const double step = (std::ceil(first_step_ / tick_interval) + tick) * tick_interval;
      if (step > last_step_) break;
      append_line(
          R"(<path d="M{0:.2f} {1}v5" stroke="#777"/><text x="{0:.2f}" y="{2}" text-anchor="middle">{3:.0f}</text>)",
          step_to_x(step), plot_bottom, plot_bottom + 18, step);
    }
    append_line(R"(<text x="{}" y="{}" text-anchor="middle">step</text>)", (plot_left + plot_right) / 2,
                plot_bottom + 36);
  }

  void draw_block(const ArenaDiagram::Block& block, size_t index) {
    const MemBlock& allocation = block.allocation;
    const double left = step_to_x(allocation.start);
    const double top = bytes_to_y(allocation.offset + allocation.size);
    const double width = step_to_x(allocation.end) - left;
    const double height = bytes_to_y(allocation.offset) - top;
    const std::string name = escape_markup(block.name);
    append_line(R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}"{}>)"
                "<title>{}: {} bytes at {}, steps [{}, {})</title></rect>",
                left, top, width, height, block.is_scratch ? scratch_color : block_colors[index % block_colors.size()],
                std::min(width, height) > 3 ? R"( stroke="white" stroke-width="0.5")" : "", name, allocation.size,
                allocation.offset, allocation.start, allocation.end);
    if (height >= 13 && width >= 4 + 6.5 * static_cast<double>(escape_control_characters(block.name).size())) {
      append_line(R"(<text x="{:.2f}" y="{:.2f}" text-anchor="middle" font-size="10" pointer-events="none">{}</text>)",
                  left + width / 2, top + height / 2 + 3.5, name);
    }
  }

  void draw_live_bytes() {
    std::string path = std::format("M{} {}", plot_left, plot_bottom);
    for (const auto& [step, bytes] : live_bytes_)
      path += std::format("H{:.2f}V{:.2f}", step_to_x(step), bytes_to_y(bytes));
    append_line(R"(<path d="{}" fill="none" stroke="{}" opacity="0.6" pointer-events="none"/>)", path,
                live_bytes_color);
    append_line(R"(<path d="M{} {:.2f}H{}" stroke="{}" stroke-width="1.5" stroke-dasharray="7 4"/>)", plot_left,
                bytes_to_y(lower_bound_), plot_right, lower_bound_color);
  }

  const ArenaDiagram& diagram_;
  std::map<int64_t, size_t> live_bytes_;  // Keyed by the steps at which the value changes.
  size_t lower_bound_ = 0;
  double first_step_ = 0;
  double last_step_ = 1;
  std::string svg_;
};

}  // namespace

std::string format_svg(const ArenaDiagram& diagram) { return ArenaRenderer(diagram).render_svg(); }

}  // namespace intarsia::cli
