"""Printing what was measured."""

from statistics import median
from typing import Iterable, Sequence


def spread(samples: Iterable[float], digits: int = 2) -> str:
    values = sorted(samples)
    return f"{median(values):.{digits}f} ({values[0]:.{digits}f} to {values[-1]:.{digits}f})"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for the page of results."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in cells:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)


def target(words: str, met: bool) -> None:
    print(f"Target {'met' if met else 'MISSED'}: {words}", flush=True)
