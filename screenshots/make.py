#!/usr/bin/env python3
"""Makes every picture in this folder from the running program. It needs tmux, Pillow and the DejaVu fonts."""

from __future__ import annotations

import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from render import DARK, LIGHT, Terminal, render

HERE = Path(__file__).resolve().parent
PROGRAM = os.environ.get("PROGRAM", "")
VIEWS = ["pipeline", "cache", "indexes", "queue", "listeners", "resync", "controllers", "findings", "activity"]
# Keys that give a view something to show.
WITHIN = {"indexes": "j", "listeners": "jj", "resync": "j"}


class Screen:
    def __init__(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        self.socket = f"kinformer-{os.getpid()}-{time.monotonic_ns()}"

    def tmux(self, *args: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-L", self.socket, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def press(self, keys: str) -> None:
        self.tmux("send-keys", "-l", "--", keys)
        time.sleep(0.4)

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + 30
        while text not in (shown := self.tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise TimeoutError(f"never saw {text!r} on:\n{shown}")
            time.sleep(0.1)

    def picture(self, terminal: Terminal = DARK) -> Image.Image:
        return render(self.tmux("capture-pane", "-p", "-e", "-N"), self.columns, self.rows, terminal)

    def save(self, name: str, terminal: Terminal = DARK) -> None:
        self.picture(terminal).quantize(128, Image.Quantize.FASTOCTREE).save(HERE / f"{name}.png", optimize=True)


@contextmanager
def running(args: str, columns: int, rows: int) -> Iterator[Screen]:
    screen, program = Screen(columns, rows), PROGRAM or str(HERE.parent / "target/release/kinformer-tui")
    command = f"env -u NO_COLOR COLORTERM=truecolor {shlex.quote(program)} --config {os.devnull} {args}"
    screen.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), command)
    try:
        screen.wait_for("kinformer")
        yield screen
    finally:
        screen.tmux("kill-server")


def views(columns: int, rows: int) -> None:
    with running("--demo", columns, rows) as screen:
        screen.wait_for("1 finding")
        time.sleep(2)
        for number, view in enumerate(VIEWS, 1):
            screen.press(f"{number}{WITHIN.get(view, '')}")
            if view == "queue":
                # It is empty unless it is paused.
                screen.press("p")
                time.sleep(1)
            screen.save(view)
            if view == "queue":
                screen.press("p")
    with running("learn slow-handler", columns, rows) as screen:
        screen.press("\rb")
        screen.save("lesson")


def questions(columns: int, rows: int) -> None:
    with running("pods --demo --all-types", columns, rows) as screen:
        screen.wait_for("1 finding")
        time.sleep(15)
        screen.save("overview")
        screen.press(":pods\r:where app=web field:spec.nodeName!=node-a1\r")
        screen.save("where")
        screen.press("\x1b")
        screen.press(":at 9s\r2")
        screen.save("past")


def themes() -> None:
    with running("--demo", 120, 30) as screen:
        screen.wait_for("1 finding")
        screen.save("theme-default-on-white", LIGHT)
        for theme in ["default", "dark", "light", "high-contrast", "monochrome"]:
            screen.press(f":theme {theme}\r1")
            screen.save(f"theme-{theme}")
    with running("--demo --ascii", 80, 24) as screen:
        screen.wait_for("1 finding")
        screen.save("ascii")


def program_for(pictures: str, variable: str) -> str | None:
    """The program that this environment variable names. Without one, it says which pictures are not made again."""
    program = os.environ.get(variable)
    if not program:
        print(f"{pictures}: not made again, since {variable} is not set")
    return program


def go_backlog() -> None:
    """GO_COMMAND runs tests/go against a cluster, in a namespace with some ConfigMaps."""
    command = program_for("go-backlog.png", "GO_COMMAND")
    if not command:
        return
    with running(f"attach -- {command}", 130, 26) as screen:
        screen.wait_for("2 findings")
        time.sleep(12)
        screen.press("5j")
        screen.save("go-backlog")


def go_health() -> None:
    """ZOO is tests/zoo, built."""
    zoo = program_for("health.png", "ZOO")
    if not zoo:
        return
    with running(f"attach -- {zoo} -fault lock-holder", 110, 22) as screen:
        screen.wait_for("Not healthy")
        time.sleep(10)
        screen.save("health")


def go_flame() -> None:
    """OPERATOR is examples/operator, built. It writes to the cluster of the kubeconfig."""
    operator = program_for("flame.png and key.png", "OPERATOR")
    if not operator:
        return
    with running(f"attach -- {operator} -fault costly", 130, 22) as screen:
        screen.wait_for("1 finding")
        time.sleep(6)
        screen.press("7\r")
        screen.save("flame")
    with running(f"attach --cluster -- {operator} -fault restless", 110, 24) as screen:
        time.sleep(10)
        screen.press("7l/shop-07\r")
        screen.press("\r")
        screen.wait_for("backup-tool")
        screen.save("key")


def animation() -> None:
    tour = [("", 9), ("8", 4), ("\r", 3), ("9", 3), ("\r", 3), ("q1i", 2), ("vers", 1), ("\r", 3), ("7", 3)]
    frames: list[Image.Image] = []
    with running("--demo", 120, 30) as screen:
        for keys, count in tour:
            screen.press(keys)
            for _ in range(count):
                frames.append(screen.picture().quantize(64, Image.Quantize.FASTOCTREE))
                time.sleep(0.3)
    frames[0].save(HERE / "tour.gif", save_all=True, append_images=frames[1:], duration=700, loop=0, optimize=True)


if __name__ == "__main__":
    if not PROGRAM:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
    views(120, 24)
    questions(120, 24)
    themes()
    go_backlog()
    go_health()
    go_flame()
    animation()
