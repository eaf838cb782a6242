"""Draws a terminal screen, as pyte emulates it, into a PNG file."""

import functools
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from pyte.screens import Char, Screen

# All sizes are in pixels.
FONT_SIZE = 15
CELL_WIDTH = 9
CELL_HEIGHT = 19
MARGIN = 8
CORNER_RADIUS = 4

DEFAULT_BACKGROUND = "15181c"
DEFAULT_FOREGROUND = "d7dce2"
NAMED_COLOURS = {
    "black": "000000",
    "red": "e06c75",
    "green": "7fd1a0",
    "brown": "e9c46a",
    "blue": "80b8f0",
    "magenta": "c3a2f0",
    "cyan": "78d0d4",
    "white": DEFAULT_FOREGROUND,
}

# Box-drawing characters are drawn as lines, because a font's glyphs leave gaps between cells.
# These tables give the directions in which lines leave the centre of the cell.
THIN_LINES = {
    "─": ["left", "right"],
    "│": ["up", "down"],
    "├": ["right", "up", "down"],
    "└": ["right", "up"],
}
THICK_LINES = {
    "━": ["left", "right"],
    "┃": ["up", "down"],
    "┏": ["right", "down"],
    "┓": ["left", "down"],
    "┗": ["right", "up"],
    "┛": ["left", "up"],
}
# The angle, in degrees, at which the quarter circle of each rounded corner starts.
CORNER_ANGLES = {"╯": 0, "╰": 90, "╭": 180, "╮": 270}


def save(screen: Screen, path: Path) -> None:
    # The bottom left cell is taken to have the theme's ordinary colours.
    plain_cell = screen.buffer[screen.lines - 1][0]
    width = screen.columns * CELL_WIDTH + 2 * MARGIN
    height = screen.lines * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", (width, height), colour(plain_cell.bg, DEFAULT_BACKGROUND))
    draw = ImageDraw.Draw(image)

    cells = []
    for row in range(screen.lines):
        for column in range(screen.columns):
            cells.append((screen.buffer[row][column], *cell_origin(row, column)))

    # All backgrounds come first, because a glyph may reach into the next cell.
    for cell, x, y in cells:
        _, background = cell_colours(cell)
        draw.rectangle([x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1], background)
    for cell, x, y in cells:
        draw_character(draw, cell, x, y)

    if not screen.cursor.hidden:
        x, y = cell_origin(screen.cursor.y, screen.cursor.x)
        cursor_colour = colour(plain_cell.fg, DEFAULT_FOREGROUND)
        draw.rectangle([x, y + 1, x + 1, y + CELL_HEIGHT - 2], cursor_colour)
    image.save(path, optimize=True)


def cell_origin(row: int, column: int) -> tuple[int, int]:
    """Returns the x and y of a cell's top left pixel."""
    return MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT


def cell_colours(cell: Char) -> tuple[str, str]:
    """Returns a cell's foreground and background colour."""
    foreground = colour(cell.fg, DEFAULT_FOREGROUND)
    background = colour(cell.bg, DEFAULT_BACKGROUND)
    if cell.reverse:
        return background, foreground
    return foreground, background


def colour(name: str, default: str) -> str:
    """Converts one of pyte's colours, which is a name or hex digits, to `#rrggbb`."""
    if name == "default":
        return f"#{default}"
    return "#" + NAMED_COLOURS.get(name.removeprefix("bright"), name)


@functools.cache
def font(character: str, bold: bool) -> ImageFont.FreeTypeFont:
    # The spinner is made of Braille patterns, which the monospaced font lacks.
    if "\u2800" <= character <= "\u28ff":
        return ImageFont.truetype("DejaVuSans.ttf", FONT_SIZE - 2)
    name = "DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf"
    return ImageFont.truetype(name, FONT_SIZE)


def draw_character(draw: ImageDraw.ImageDraw, cell: Char, x: int, y: int) -> None:
    fill, _ = cell_colours(cell)
    if cell.data in CORNER_ANGLES:
        draw_corner(draw, cell.data, x, y, fill)
    elif cell.data in THIN_LINES or cell.data in THICK_LINES:
        draw_lines(draw, cell.data, x, y, fill)
    elif cell.data.strip():
        draw.text((x, y), cell.data, fill, font(cell.data[0], cell.bold))
    if cell.underscore:
        underline_y = y + CELL_HEIGHT - 3
        draw.line([x, underline_y, x + CELL_WIDTH, underline_y], fill)


def draw_corner(
    draw: ImageDraw.ImageDraw, character: str, x: int, y: int, fill: str
) -> None:
    """Draws a rounded corner: a quarter circle, and a line to the cell's top or bottom."""
    centre_x = x + CELL_WIDTH // 2
    centre_y = y + CELL_HEIGHT // 2
    diameter = 2 * CORNER_RADIUS
    goes_left = character in "╮╯"
    goes_up = character in "╯╰"
    left = centre_x - diameter if goes_left else centre_x
    top = centre_y - diameter if goes_up else centre_y
    angle = CORNER_ANGLES[character]
    draw.arc([left, top, left + diameter, top + diameter], angle, angle + 90, fill)
    if goes_up:
        draw.line([centre_x, y, centre_x, centre_y - CORNER_RADIUS], fill)
    else:
        draw.line([centre_x, centre_y + CORNER_RADIUS, centre_x, y + CELL_HEIGHT], fill)


def draw_lines(
    draw: ImageDraw.ImageDraw, character: str, x: int, y: int, fill: str
) -> None:
    """Draws a box-drawing character that consists of straight lines."""
    centre_x = x + CELL_WIDTH // 2
    centre_y = y + CELL_HEIGHT // 2
    extra = 1 if character in THICK_LINES else 0
    rectangles = {
        "left": [x, centre_y, centre_x + extra, centre_y + extra],
        "right": [centre_x, centre_y, x + CELL_WIDTH + extra, centre_y + extra],
        "up": [centre_x, y, centre_x + extra, centre_y + extra],
        "down": [centre_x, centre_y, centre_x + extra, y + CELL_HEIGHT + extra],
    }
    for direction in (THIN_LINES | THICK_LINES)[character]:
        draw.rectangle(rectangles[direction], fill)
