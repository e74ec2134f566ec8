"""Turns a terminal's content, as `tmux capture-pane -e -p -N` prints it, into a picture."""

from __future__ import annotations

import re
import subprocess
import unicodedata
from dataclasses import dataclass, replace
from functools import cache

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
WIDTH, HEIGHT, MARGIN = 9, 18, 10
SGR = re.compile(r"\x1b\[([0-9;:]*)m")


def colours(text: str) -> list[Colour]:
    return [(int(word[:2], 16), int(word[2:4], 16), int(word[4:], 16)) for word in text.split()]


@dataclass(frozen=True)
class Terminal:
    """A terminal's own colours."""

    foreground: Colour
    background: Colour
    palette: list[Colour]

    def indexed(self, number: int) -> Colour:
        if number < 16:
            return self.palette[number]
        if number >= 232:
            grey = 8 + 10 * (number - 232)
            return (grey, grey, grey)
        red, green, blue = ([0, 95, 135, 175, 215, 255][(number - 16) // step % 6] for step in (36, 6, 1))
        return (red, green, blue)


DARK = Terminal(
    (214, 218, 224),
    (22, 25, 31),
    colours(
        "20242c e5646e 8fc777 e2bd70 62a9ee c582dd 58bcc8 c4c8d0 "
        "626a7a f0808a a6dc90 f2d28c 84bff8 d9a0ec 7ed4de ffffff"
    ),
)
LIGHT = Terminal(
    (36, 40, 48),
    (255, 255, 255),
    colours(
        "000000 c01c28 1e7d34 946600 1a5fb4 8f3aa8 0f7b8a b8b8b8 "
        "666666 e03c48 2c9e48 b88400 3c82dc b05ac8 1e9cae ffffff"
    ),
)


@dataclass(frozen=True)
class Pen:
    foreground: Colour | None = None
    background: Colour | None = None
    attributes: frozenset[int] = frozenset()

    def changed(self, parameters: str, terminal: Terminal) -> Pen:
        pen, codes = self, iter(int(code.split(":")[0] or 0) for code in parameters.split(";"))
        for code in codes:
            colour: Colour | None = None
            if code in (38, 48):
                colour = terminal.indexed(next(codes)) if next(codes) == 5 else (next(codes), next(codes), next(codes))
            elif code >= 30 and code % 10 < 8:
                colour = terminal.palette[code % 10 + (8 if code >= 90 else 0)]
            if code == 0:
                pen = Pen()
            elif code < 10:
                pen = replace(pen, attributes=pen.attributes | {code})
            elif code < 30:
                pen = replace(pen, attributes=pen.attributes - ({1, 2} if code == 22 else {code - 20}))
            elif code // 10 in (3, 9):
                pen = replace(pen, foreground=colour)
            elif code // 10 in (4, 10):
                pen = replace(pen, background=colour)
        return pen


@cache
def font(pattern: str) -> ImageFont.FreeTypeFont:
    path = subprocess.run(["fc-match", "-f", "%{file}", pattern], check=True, capture_output=True, text=True).stdout
    return ImageFont.truetype(path, 15)


def draw_cell(draw: ImageDraw.ImageDraw, x: int, y: int, char: str, pen: Pen, terminal: Terminal) -> int:
    """Draws one character, and returns how many cells it takes."""
    cells = 0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
    ink, paper = pen.foreground or terminal.foreground, pen.background or terminal.background
    if 2 in pen.attributes:
        ink = ((ink[0] * 3 + paper[0] * 2) // 5, (ink[1] * 3 + paper[1] * 2) // 5, (ink[2] * 3 + paper[2] * 2) // 5)
    if 7 in pen.attributes:
        ink, paper = paper, ink
    right, bottom = x + cells * WIDTH - 1, y + HEIGHT - 1
    if cells:
        draw.rectangle((x, y, right, bottom), paper)
    # Terminals draw blocks themselves, so that they join up.
    if "▁" <= char <= "▇":
        draw.rectangle((x, bottom + 1 - HEIGHT * (ord(char) - 0x2580) // 8, right, bottom), ink)
    elif "█" <= char <= "▏":
        draw.rectangle((x, y, x + WIDTH * (0x2590 - ord(char)) // 8 - 1, bottom), ink)
    elif char != " ":
        face = f":charset={ord(char):x}" if cells == 2 else "DejaVu Sans Mono" + ":bold" * (1 in pen.attributes)
        draw.text((x if cells else x - WIDTH, y + 14), char, ink, font(face), anchor="ls")
    if 4 in pen.attributes and cells:
        draw.line((x, bottom - 1, right, bottom - 1), ink)
    return cells


def render(capture: str, columns: int, rows: int, terminal: Terminal = DARK) -> Image.Image:
    image = Image.new("RGB", (columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), terminal.background)
    draw, pen = ImageDraw.Draw(image), Pen()
    for row, line in enumerate(capture.split("\n")[:rows]):
        column = 0
        for at, piece in enumerate(SGR.split(line)):
            if at % 2:
                pen = pen.changed(piece, terminal)
                continue
            for char in piece:
                column += draw_cell(draw, MARGIN + column * WIDTH, MARGIN + row * HEIGHT, char, pen, terminal)
    return image
