"""Samples, their summary, and the table that shows them."""

import statistics
from dataclasses import dataclass, field
from typing import Any, Sequence

from bench.row import Row

NAME_WIDTH = 24
CELL_WIDTH = 26
RATIO_WIDTH = 15


@dataclass
class Samples:
    """What one runtime gave for one row."""
    values: list[float] = field(default_factory=list)
    wall_seconds: float = 0
    cpu_seconds: float = 0
    problem: str | None = None
    failed: bool = False  # as opposed to not applying

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """Half the range, as a fraction of the median."""
        return (max(self.values) - min(self.values)) / 2 / (self.median or 1)

    @property
    def cores(self) -> float:
        """CPU time over wall time."""
        return max(self.cpu_seconds, 0) / self.wall_seconds

    def cell(self) -> str:
        if self.problem:
            return "failed" if self.failed else "-"
        return f"{figure(self.median)} ±{self.spread:<4.0%} {self.cores:4.1f}"

    def to_json(self) -> dict[str, Any]:
        if self.problem:
            return {"problem": self.problem}
        return {"median": self.median, "spread": self.spread, "samples": self.values,
                "wall_seconds": self.wall_seconds, "cpu_seconds": self.cpu_seconds}


@dataclass
class Measured:
    row: Row
    by_runtime: dict[str, Samples]

    def cost_ratio(self, runtime: str, base: str) -> float | None:
        """Above 1 when `runtime` is the slower, whether the figure is a time or a rate."""
        ours, theirs = self.by_runtime[runtime], self.by_runtime[base]
        if ours.problem or theirs.problem or not ours.median or not theirs.median:
            return None
        ratio = ours.median / theirs.median
        return 1 / ratio if self.row.higher_is_better else ratio


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Table:
    """Each ratio compares the cost under one runtime with the cost under the one before it."""

    def __init__(self, runtimes: Sequence[str]) -> None:
        self.runtimes = runtimes
        self.pairs = list(zip(runtimes[1:], runtimes))

    def _line(self, name: str, cells: Sequence[str], ratios: Sequence[str]) -> str:
        return (name.ljust(NAME_WIDTH) + "".join(cell.rjust(CELL_WIDTH) for cell in cells)
                + "".join(f" {ratio:>{RATIO_WIDTH}}" for ratio in ratios))

    def heading(self, group: str) -> str:
        return self._line(group.upper(), [f"{name}       cores" for name in self.runtimes],
                          [f"{runtime}/{base}" for runtime, base in self.pairs])

    def line(self, measured: Measured) -> str:
        ratios = [measured.cost_ratio(*pair) for pair in self.pairs]
        return self._line(f"{measured.row.name}, {measured.row.unit}",
                          [measured.by_runtime[name].cell() for name in self.runtimes],
                          [f"{ratio:.2f}x" if ratio else "-" for ratio in ratios])

    def geometric_means(self, rows: Sequence[Measured]) -> str:
        means = []
        for pair in self.pairs:
            ratios = [ratio for row in rows if (ratio := row.cost_ratio(*pair))]
            complete = len(ratios) == len(rows)
            means.append(f"{statistics.geometric_mean(ratios):.2f}x" if complete else "-")
        return self._line("geometric mean", [""] * len(self.runtimes), means)
