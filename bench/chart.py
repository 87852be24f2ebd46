"""A bar for each job and runtime: its time, as a multiple of the first runtime's."""

from html import escape
from typing import Sequence

from bench.table import Measured

COLOURS = ["#1f6fb2", "#c9822b", "#4d9a5b", "#8a5fb0"]
WIDTH, LEFT, RIGHT, TOP = 680, 90, 50, 56
BAR, GAP = 14, 10


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def _bar(x: float, y: float, length: float, colour: str) -> str:
    size = f'width="{length:.0f}" height="{BAR - 2}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>'


def draw(jobs: Sequence[Measured], runtimes: Sequence[str]) -> str:
    base, *others = runtimes
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(others)}
    ratios = [{name: job.cost_ratio(name, base) or 0 for name in others} for job in jobs]
    unit = (WIDTH - LEFT - RIGHT) / max([1, *(ratio for row in ratios for ratio in row.values())])
    step = BAR * len(others) + GAP
    height = TOP + step * len(jobs)

    parts = [_text(LEFT, 18, f"Time of each job, where {base} (the dashed line) takes 1")]
    for i, name in enumerate(others):
        x = LEFT + 130 * i
        parts += [_bar(x, 30, BAR, colours[name]), _text(x + 20, 40, name)]
    for i, (job, row) in enumerate(zip(jobs, ratios)):
        parts.append(_text(LEFT - 8, TOP + step * (i + 0.5) - 2, job.row.name, "end"))
        for k, (name, ratio) in enumerate(row.items()):
            y = TOP + step * i + BAR * k
            label = f"{ratio:.1f}" if ratio else "-"
            parts += [_bar(LEFT, y, ratio * unit, colours[name]),
                      _text(LEFT + max(ratio, 1) * unit + 4, y + 10, label)]
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 4}V{height - 4}" stroke="#222" '
                 'stroke-dasharray="3"/>')
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
