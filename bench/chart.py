"""Draws docs/performance.svg from the first table in docs/performance.md, so that the two cannot disagree."""

from html import escape
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/performance.md"
PICTURE = PAGE.with_suffix(".svg")
WIDTH, TOP, ROW, LABELS, LONGEST_BAR = 720, 56, 22, 240, 420


def ratios(page: str) -> dict[str, float]:
    """Each job's rows per CPU-second, as a multiple of Flink's."""
    table = next(block for block in page.split("\n\n") if block.startswith("| Job |"))
    rows = [line.split("|")[1:] for line in table.split("\n")[2:]]
    return {row[0].strip().replace("`", ""): float(row[3]) for row in rows}


def draw(page: str) -> str:
    bars = sorted(ratios(page).items(), key=lambda bar: -bar[1])
    unit, bottom = LONGEST_BAR / bars[0][1], TOP + ROW * len(bars)
    flink = LABELS + unit
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 12}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-size="15" font-weight="bold">Rows per CPU-second, as a multiple of Flink\'s</text>',
    ]
    for index, (job, ratio) in enumerate(bars):
        y = TOP + ROW * index
        lines += [
            f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(job)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{ratio * unit:.0f}" height="{ROW - 5}" fill="#4c9be8"/>',
            f'<text x="{LABELS + ratio * unit + 6:.0f}" y="{y + 13}">{ratio:.1f}</text>',
        ]
    lines += [
        f'<path d="M{flink:.0f} {TOP - 6}V{bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>',
        f'<text x="{flink:.0f}" y="{TOP - 10}" text-anchor="middle">Flink</text>',
    ]
    return "\n".join([*lines, "</svg>\n"])


if __name__ == "__main__":
    PICTURE.write_text(draw(PAGE.read_text()))
