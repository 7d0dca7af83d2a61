"""Renders the benchmark's speedups as an SVG bar chart."""

import html
import math
from collections.abc import Sequence

from bench.speed import Result

COLORS = {
    "onnx float": "#2563a8",
    "onnx quantized": "#8db8e8",
    "tflite float": "#c2571a",
    "tflite quantized": "#f2b48a",
}
LEFT, TOP, PLOT_HEIGHT, LABEL_HEIGHT, PITCH, MIN_WIDTH = 110, 64, 200, 130, 19, 640


def make_svg_text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{html.escape(content)}</text>'


def render_speedup_chart(results: Sequence[Result]) -> str:
    """Draws one bar per model that has a baseline. Bars start at 1x on a log axis, so a slowdown points down."""
    bars = sorted(((result.ratio, result.name, result.kind) for result in results if result.ratio), reverse=True)
    log_ratios = [0.0, *(math.log2(ratio) for ratio, _, _ in bars)]
    high, low = max(*log_ratios, 1.0), min(log_ratios)
    right = max(LEFT + PITCH * len(bars), MIN_WIDTH)

    def compute_y(ratio: float) -> float:
        return TOP + PLOT_HEIGHT * (high - math.log2(ratio)) / (high - low)

    parts = [
        make_svg_text(LEFT, 22, "Intarsia's speedup over the fastest baseline", 'font-size="15" font-weight="bold"')
    ]
    for index, kind in enumerate(sorted({kind for _, _, kind in bars})):
        x = LEFT + 135 * index
        parts += [
            f'<rect x="{x}" y="34" width="11" height="11" fill="{COLORS[kind]}"/>',
            make_svg_text(x + 16, 44, kind),
        ]
    for ratio in (2.0**power for power in range(math.ceil(low), math.floor(high) + 1)):
        parts.append(f'<path d="M{LEFT} {compute_y(ratio):.0f}H{right}" stroke="{"#222" if ratio == 1 else "#ddd"}"/>')
        parts.append(make_svg_text(LEFT - 6, compute_y(ratio) + 4, f"{ratio:g}x", 'text-anchor="end"'))
    for index, (ratio, name, kind) in enumerate(bars):
        x, (top, bottom), label_y = (
            LEFT + PITCH * index + 2,
            sorted([compute_y(ratio), compute_y(1)]),
            TOP + PLOT_HEIGHT + 10,
        )
        size = f'width="{PITCH - 4}" height="{bottom - top:.1f}"'
        parts.append(f'<rect x="{x}" y="{top:.1f}" {size} fill="{COLORS[kind]}"/>')
        parts.append(make_svg_text(x + 7, top - 3, f"{ratio:.1f}", 'text-anchor="middle" font-size="9"'))
        parts.append(
            make_svg_text(x + 11, label_y, name, f'text-anchor="end" transform="rotate(-55 {x + 11} {label_y})"')
        )
    size = f'width="{right + 10}" height="{TOP + PLOT_HEIGHT + LABEL_HEIGHT}"'
    svg_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11" fill="#222">'
    return "\n".join([svg_tag, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
