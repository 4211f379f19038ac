"""A mix's matrices by role and layer: how sensitive each is, and the type that it got."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from zynqlm.precision.mix import Matrix
from zynqlm_tools.ownership import FileKind

_MARK = "<!-- zynqlm mix -->"
PICTURE_KIND = FileKind.beginning("a mix's picture", b"<svg [^>]*>" + _MARK.encode())

_SHADES = ".:-=+*#@"
_CELL_WIDTH, _CELL_HEIGHT, _LEFT, _TOP = 46, 24, 104, 64
_MEANING = "the estimated KL for a million weights in IQ4_NL"


class _Map:
    """Each role's matrices by layer, which in a hybrid leaves gaps. The embedding and the head are
    roles with one cell."""

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        layers = [_layer(matrix) for matrix in matrices]
        self.layers = 1 + max(layer for layer in layers if layer is not None)
        self.roles: dict[str, list[Matrix | None]] = {}
        for layer, matrix in sorted(zip(layers, matrices, strict=True), key=_ends_last):
            empty: list[Matrix | None] = [None] * (1 if layer is None else self.layers)
            self.roles.setdefault(matrix.name.split(".")[-2], empty)[layer or 0] = matrix
        values = [matrix.sensitivity for matrix in matrices]
        self.high = max(*values, 1e-30)
        self.low = max(min(values), self.high * 1e-4)

    def heat(self, matrix: Matrix) -> float:
        """From 0 to 1, on a logarithmic scale."""
        above = math.log(max(matrix.sensitivity / self.low, 1))
        return above / (math.log(self.high / self.low) or 1)

    def shade(self, matrix: Matrix) -> str:
        return _SHADES[round(self.heat(matrix) * (len(_SHADES) - 1))]


def _layer(matrix: Matrix) -> int | None:
    return int(matrix.name.split(".")[1]) if matrix.name.startswith("blk.") else None


def _ends_last(placed: tuple[int | None, Matrix]) -> float:
    return math.inf if placed[0] is None else placed[0]


def _whole_bits(matrix: Matrix) -> str:
    weights, size = GGML_QUANT_SIZES[GGMLQuantizationType[matrix.type]]
    return "F" if weights == 1 else str(8 * size // weights)


def lines(matrices: Sequence[Matrix]) -> Iterator[str]:
    grid = _Map(matrices)
    width = max(grid.layers, len("Sensitivity by layer"))
    left = max(13, 2 + max(map(len, grid.roles)))
    yield f"{'':{left}}{'Sensitivity by layer':{width}}  Bits a weight, rounded down"
    for role, row in grid.roles.items():
        shades = "".join(grid.shade(each) if each else " " for each in row)
        bits = "".join(_whole_bits(each) if each else " " for each in row)
        yield f"{role:{left}}{shades:{width}}  {bits}".rstrip()
    yield f"{_SHADES} is {grid.low:.1e} to {grid.high:.1e}: {_MEANING}."


def svg(matrices: Sequence[Matrix], title: str) -> str:
    grid = _Map(matrices)
    width = max(_LEFT + grid.layers * _CELL_WIDTH + 8, 720)
    height = _TOP + len(grid.roles) * _CELL_HEIGHT + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="sans-serif" font-size="12">{_MARK}',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="8" y="18" font-weight="bold">{escape(title)}</text>',
        f'<text x="8" y="36">From {grid.low:.1e} (pale) to {grid.high:.1e} (dark), on a '
        f"logarithmic scale: {_MEANING}.</text>",
        f'<text x="8" y="{_TOP - 6}">Layer</text>',
    ]
    for layer in range(grid.layers):
        middle = _LEFT + (layer + 0.5) * _CELL_WIDTH
        parts.append(f'<text x="{middle}" y="{_TOP - 6}" text-anchor="middle">{layer}</text>')
    for place, (role, row) in enumerate(grid.roles.items()):
        top = _TOP + place * _CELL_HEIGHT
        parts.append(f'<text x="8" y="{top + 16}">{escape(role)}</text>')
        across = _CELL_WIDTH * grid.layers // len(row)
        for layer, matrix in enumerate(row):
            if matrix:
                parts.append(_cell(matrix, grid.heat(matrix), _LEFT + layer * across, top, across))
    return "\n".join([*parts, "</svg>\n"])


def _cell(matrix: Matrix, heat: float, left: int, top: int, width: int) -> str:
    about = (
        f"{matrix.name}: sensitivity {matrix.sensitivity:.2g}; as {matrix.type}, "
        f"{matrix.bytes_per_token:,} bytes a token and an estimated KL of {matrix.estimated_kl:.2g}"
    )
    return (
        f'<g><title>{escape(about)}</title><rect x="{left}" y="{top}" width="{width - 1}" '
        f'height="{_CELL_HEIGHT - 1}" fill="hsl({45 - 45 * heat:.0f},85%,{95 - 68 * heat:.0f}%)"/>'
        f'<text x="{left + width / 2}" y="{top + 15}" text-anchor="middle" font-size="10" '
        f'fill="{"white" if heat > 0.6 else "black"}">{matrix.type}</text></g>'
    )
