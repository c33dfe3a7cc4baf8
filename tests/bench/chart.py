"""The performance page's chart."""

from collections.abc import Mapping

COLOURS = {"drain": "#b8bcc2", "mysqlbinlog": "#6b7280", "binlogd": "#1a73c8"}
LABELS = {"drain": "draining socket", "mysqlbinlog": "mysqlbinlog -R -v", "binlogd": "binlogd tail"}


def draw(bars: Mapping[str, Mapping[str, float]]) -> str:
    """An SVG with a group of bars, in MB/s, for each workload."""
    scale = 380 / max(rate for rates in bars.values() for rate in rates.values())
    shapes, y = ['<text x="10" y="20" font-weight="bold">Binlog read, in MB a second</text>'], 34
    for workload, rates in bars.items():
        shapes.append(f'<text x="10" y="{y + 33}" font-weight="bold">{workload}</text>')
        for name, rate in rates.items():
            width = round(rate * scale)
            shapes += [
                f'<text x="180" y="{y + 13}" text-anchor="end">{LABELS[name]}</text>',
                f'<rect x="188" y="{y}" width="{width}" height="16" fill="{COLOURS[name]}"/>',
                f'<text x="{194 + width}" y="{y + 13}">{rate:.0f}</text>',
            ]
            y += 20
        y += 12
    frame = f'xmlns="http://www.w3.org/2000/svg" width="620" height="{y}"'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join(
        [f'<svg {frame} font-family="sans-serif" font-size="13">', paper, *shapes, "</svg>\n"]
    )
