"""One chart of the ratios against peers, as SVG."""

import json
from html import escape
from pathlib import Path

LABEL_WIDTH, BAR_WIDTH, ROW = 360, 380, 26


def draw(work: Path) -> Path:
    results = json.loads((work / "results.json").read_text())
    ratios = {name: result["ratio"] for name, result in results.items() if result["ratio"]}
    scale, height = BAR_WIDTH / max([2.5, *ratios.values()]), ROW * (len(ratios) + 2)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for ratio, label in ((1, "as fast as the peer"), (2, "twice")):
        x = LABEL_WIDTH + ratio * scale
        shapes.append(f'<path d="M{x:.0f} {ROW}V{height - 10}" stroke="#999" stroke-dasharray="3"/>')
        shapes.append(
            f'<text x="{x:.0f}" y="18" text-anchor="{"end" if ratio == 1 else "start"}">{label}</text>'
        )
    for row, (name, ratio) in enumerate(ratios.items(), start=1):
        y = ROW * row + 8
        shapes.append(f'<text x="{LABEL_WIDTH - 10}" y="{y + 13}" text-anchor="end">{escape(name)}</text>')
        shapes.append(
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{ratio * scale:.0f}" height="17" fill="#2f6690"/>'
        )
        shapes.append(f'<text x="{LABEL_WIDTH + ratio * scale + 6:.0f}" y="{y + 13}">{ratio:.2f}</text>')
    path = work / "performance.svg"
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 60}" height="{height}"'
    body = "\n".join(shapes)
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">\n{body}\n</svg>\n'
    )
    return path
