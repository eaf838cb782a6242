"""Draws a terminal's screen, as pyte holds it, into a PNG."""
import functools

from PIL import Image, ImageDraw, ImageFont

SIZE, WIDTH, HEIGHT, MARGIN = 15, 9, 19, 8
GROUND, INK = "15181c", "d7dce2"
NAMED = dict(black="000000", red="e06c75", green="7fd1a0", brown="e9c46a", blue="80b8f0", magenta="c3a2f0", cyan="78d0d4", white=INK)
# Frames are drawn, not typeset, so that their lines meet. Each is: left, right, up, down.
LIGHT = {"─": "1100", "│": "0011", "├": "0111", "└": "0110"}
HEAVY = {"━": "1100", "┃": "0011", "┏": "0101", "┓": "1001", "┗": "0110", "┛": "1010"}
ROUND = {"╭": (0, 0, 180), "╮": (-1, 0, 270), "╯": (-1, -1, 0), "╰": (0, -1, 90)}


@functools.cache
def font(character, bold, italic):
    if "\u2800" <= character <= "\u28ff":
        return ImageFont.truetype("DejaVuSans.ttf", SIZE - 2)
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", SIZE)


def colour(name, default):
    return "#" + (default if name == "default" else NAMED.get(name.removeprefix("bright"), name))


def frame(draw, character, x, y, ink):
    cx, cy, radius = x + WIDTH // 2, y + HEIGHT // 2, 4
    if character in ROUND:
        dx, dy, start = ROUND[character]
        left, top = cx + 2 * radius * dx, cy + 2 * radius * dy
        draw.arc([left, top, left + 2 * radius, top + 2 * radius], start, start + 90, ink)
        draw.line([cx, y, cx, cy - radius] if dy else [cx, cy + radius, cx, y + HEIGHT], ink)
        return
    ends = [(x, cy), (x + WIDTH, cy), (cx, y), (cx, y + HEIGHT)]
    for has, (ex, ey) in zip((LIGHT | HEAVY)[character], ends):
        if has == "1":
            draw.rectangle([min(cx, ex), min(cy, ey), max(cx, ex) + (character in HEAVY), max(cy, ey) + (character in HEAVY)], ink)


def save(screen, path):
    ground = colour(screen.buffer[screen.lines - 1][0].bg, GROUND)
    image = Image.new("RGB", (screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN), ground)
    draw, cells = ImageDraw.Draw(image), []
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            ink, paper = colour(cell.fg, INK), colour(cell.bg, GROUND)
            if cell.reverse:
                ink, paper = paper, ink
            draw.rectangle([x, y, x + WIDTH - 1, y + HEIGHT - 1], paper)
            cells.append((cell, x, y, ink))
    for cell, x, y, ink in cells:
        if cell.data in LIGHT | HEAVY | ROUND:
            frame(draw, cell.data, x, y, ink)
        elif cell.data.strip():
            draw.text((x, y), cell.data, ink, font(cell.data[0], cell.bold, cell.italics))
        if cell.underscore:
            draw.line([x, y + HEIGHT - 3, x + WIDTH, y + HEIGHT - 3], ink)
    if not screen.cursor.hidden:
        x, y = MARGIN + screen.cursor.x * WIDTH, MARGIN + screen.cursor.y * HEIGHT
        draw.rectangle([x, y + 1, x + 1, y + HEIGHT - 2], colour(screen.buffer[screen.lines - 1][0].fg, INK))
    image.save(path, optimize=True)
