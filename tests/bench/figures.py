"""Figures: gathered in interleaved rounds, and printed as Markdown rows."""

import os
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

ROUNDS = int(os.environ.get("ROUNDS", "3"))
SHORT_ROUNDS = 4 * ROUNDS  # for what takes under a second, and so feels every hiccup of the machine


@dataclass
class Figure:
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def text(self, unit: str, scale: float = 1) -> str:
        """The median, then the least and the greatest."""
        middle, low, high = (
            f"{value * scale:,.0f}" if value * scale >= 100 else f"{value * scale:.3g}"
            for value in (self.median, min(self.samples), max(self.samples))
        )
        return f"{middle} {unit}" + (f" ({low} to {high})" if len(self.samples) > 1 else "")


def interleave(rivals: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, Figure]:
    """Runs each in turn, round after round, so that a drift of the machine touches all alike."""
    figures = {name: Figure([]) for name in rivals}
    for _ in range(rounds):
        for name, measure in rivals.items():
            figures[name].samples.append(measure())
    return figures


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def verdict(value: float, *, least: float | None = None, most: float | None = None, unit: str = "") -> str:
    """The target for a value, and whether it holds."""
    holds = (least is None or value >= least) and (most is None or value <= most)
    bound = f"at least {least:g}" if least is not None else f"at most {most:g}"
    return f"{bound}{unit}: {'met' if holds else '**missed**'}"


def compare(what: str, ours: Figure, peer: str, theirs: Figure, unit: str, scale: float = 1, *,
            least: float | None = None, most: float | None = None) -> None:
    ratio = ours.median / theirs.median
    target = verdict(ratio, least=least, most=most) if least or most else ""
    row(what, ours.text(unit, scale), f"{peer}: {theirs.text(unit, scale)}", f"{ratio:.2f}", target)


def chart(rates: Mapping[str, Figure]) -> str:
    """An SVG with a bar for each rate, and a whisker for its spread."""
    left, width, step = 110, 440, 30
    longest = max(max(figure.samples) for figure in rates.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{step * len(rates) + 50}" '
        'font-family="sans-serif" font-size="14"><rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Tasks a second, running /bin/true</text>',
    ]
    for i, (name, figure) in enumerate(sorted(rates.items(), key=lambda item: -item[1].median)):
        y = 40 + i * step
        low, middle, high = (
            left + width * value / longest for value in (min(figure.samples), figure.median, max(figure.samples))
        )
        parts += [
            f'<text x="{left - 8}" y="{y + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{left}" y="{y}" width="{max(middle - left, 1):.0f}" height="20" '
            f'fill="{"#1f6feb" if name == "cgsched" else "#9aa4af"}"/>',
            f'<path d="M{low:.0f} {y + 10}H{high:.0f}" stroke="black"/>',
            f'<text x="{high + 8:.0f}" y="{y + 15}">{Figure([figure.median]).text("")}</text>',
        ]
    return "\n".join(parts) + "\n</svg>\n"
