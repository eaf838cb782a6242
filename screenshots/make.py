#!/usr/bin/env python3
"""Remakes the screenshots in this folder.

The script runs the real program on a pseudo-terminal, with a scripted model, and goes through the
tour and the tutorial by keys. It needs `pillow`, `pyte` and the DejaVu fonts. Set GREENROOM_BIN to
use an existing binary instead of building one.
"""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import Self

import pyte

# Keep the import below from leaving a __pycache__ folder in the repository.
sys.dont_write_bytecode = True
import picture

HERE = Path(__file__).resolve().parent
COLUMNS = 132
ROWS = 36
TIMEOUT_SECONDS = 30

ENTER = "\r"
ESC = "\x1b"
BACKSPACE = "\x7f"
DELETE = "\x1b[3~"
END = "\x1b[F"
CTRL_F = "\x06"
CTRL_N = "\x0e"
CTRL_S = "\x13"
CTRL_T = "\x14"

REVIEWER = """---
name: reviewer
description: Reviews a change before it is merged.
tools: {tools}
---

Read the change and the code around it.
{rule}
"""
RELEASER = """---
name: releaser
description: Writes release notes from the commits since the last tag.
tools: [read_file, write_file, bash]
---

Read the recent commits with `git log`, and write NOTES.md from them.
"""

# The scripted model's replies for a run in which `git log` is denied, and one where it is allowed.
SCRIPT_WHEN_DENIED = """
script:
  releaser:
    - say: I will read the commits first.
      calls: [{bash: {command: "git log --format=%s"}}]
    - say: I was not allowed to read the log, so I have written no notes.
"""
SCRIPT_WHEN_ALLOWED = r"""
script:
  releaser:
    - say: I will read the commits first.
      calls: [{bash: {command: "git log --format=%s"}}]
    - calls:
        - write_file:
            file_path: NOTES.md
            content: "# Release notes\n\n- Take the discount off the sum\n- Add a cart\n"
    - say: |-
        I wrote `NOTES.md` from two commits:

        - **Fixed:** the discount is taken off the sum.
        - **New:** a cart.
"""

# The files of the scratch home folder. The project is its subfolder `shop`.
FILES = {
    "shop/.greenroom/agents/reviewer.md": REVIEWER.format(
        tools="[read_file, grep, glob]",
        rule="Report only what you can trigger, worst first.",
    ),
    "shop/.claude/agents/reviewer.md": REVIEWER.format(
        tools="Read, Grep, Bash",
        rule="Report everything that you notice.",
    ),
    "shop/.github/agents/planner.agent.md": (
        "---\nname: planner\ndescription: Plans a sprint.\n---\nPlan.\n"
    ),
    "shop/.greenroom/agents/releaser.md": RELEASER,
    "shop/.agents/skills/deploy/SKILL.md": (
        "---\nname: deploy\ndescription: Ships the shop.\n---\nShip.\n"
    ),
    ".claude/agents/translator.md": (
        "---\nname: translator\ndescription: Translates.\n---\nTranslate.\n"
    ),
    "script.yaml": SCRIPT_WHEN_DENIED,
}


class Workbench:
    """The running program and its emulated screen. Leaving the `with` block ends it."""

    def __init__(self, binary: Path, home: Path, *arguments: str) -> None:
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        env = base_environment(home)
        env["COLORTERM"] = "truecolor"
        env["GREENROOM_MODEL"] = "script/../script.yaml"
        self._process = subprocess.Popen(
            [binary, *arguments],
            cwd=home / "shop",
            env=env,
            start_new_session=True,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        self.wait_for("greenroom")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def press(self, *keys: str) -> None:
        for key in keys:
            os.write(self._master, key.encode())
            self._read_for(0.3)

    def wait_for(self, text: str) -> None:
        """Waits until `text` is on the screen, and then until a card would accept an answer."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while text not in self._text():
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {text!r} in\n{self._text()}")
            self._read_for(0.05)
        self._read_for(0.6)

    def screenshot(self, name: str, *, showing: str) -> None:
        """Saves the screen as `name`.png, once it shows the given text and has settled."""
        self.wait_for(showing)
        self._read_for(1)
        picture.save(self._screen, HERE / f"{name}.png")

    def _text(self) -> str:
        return "\n".join(self._screen.display)

    def _read_for(self, seconds: float) -> None:
        """Feeds the program's output to the emulated screen for this long."""
        end = time.monotonic() + seconds
        while True:
            remaining = max(0, end - time.monotonic())
            readable, _, _ = select.select([self._master], [], [], remaining)
            if not readable:
                return
            self._stream.feed(os.read(self._master, 64 * 1024))


def base_environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PATH": os.environ["PATH"]}


def find_or_build_binary() -> Path:
    if binary := os.environ.get("GREENROOM_BIN"):
        return Path(binary)
    subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
    target = HERE.parent / os.environ.get("CARGO_TARGET_DIR", "target")
    return target / "release/greenroom"


def create_project(home: Path) -> None:
    """Writes the sample files, and makes the project a repository with two commits."""
    for name, text in FILES.items():
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def git(*arguments: str) -> None:
        name = ["-c", "user.name=greenroom"]
        email = ["-c", "user.email=greenroom@example.invalid"]
        command = ["git", *name, *email, *arguments]
        env = base_environment(home)
        subprocess.run(command, cwd=home / "shop", env=env, check=True)

    git("init", "-q")
    for message in ["Add a cart", "Take the discount off the sum"]:
        git("commit", "-q", "--allow-empty", "-m", message)


def capture_tour(ui: Workbench) -> None:
    ui.wait_for("code-reviewer ✓")
    ui.screenshot("panels", showing="wants to edit")
    ui.press("y")
    ui.wait_for("wants to run")
    ui.press("y")
    ui.wait_for("ctrl+t goes on")

    ui.press(CTRL_T)
    ui.wait_for("queries passed")
    ui.press("jjj")
    ui.screenshot("triggers", showing="t run trials")
    ui.press(CTRL_T)
    ui.screenshot("evals", showing="cases passed")


def capture_tutorial(ui: Workbench, home: Path) -> None:
    # Show the Resolution tab of the reviewer.
    ui.press("j", "]]")
    ui.screenshot("library", showing="Places searched")

    # Misspell a tool of the releaser.
    ui.press("[[k", "e", CTRL_F, ", write_file", ESC, BACKSPACE * 2 + "el")
    ui.screenshot("editor", showing="misspelt-tool")

    # Correct it, run the agent, and deny its command.
    ui.press(BACKSPACE * 2 + "le", ESC, ENTER, "Write the release notes", ENTER)
    ui.wait_for("wants to run")
    ui.press(CTRL_N)
    ui.wait_for("no notes")

    # Allow the command with a rule, and run the agent again.
    rule = '  - { tool: Bash, action: allow, matches: { cmd: "git log *" } }'
    ui.press(ESC, "e", CTRL_F, "tools", ESC, END, ENTER)
    ui.press("permissions:", ENTER, rule, CTRL_S, ESC)
    (home / "script.yaml").write_text(SCRIPT_WHEN_ALLOWED)
    ui.press("R")
    ui.wait_for("wants to create")
    ui.press("y")
    ui.screenshot("comparison", showing="[Compare]")

    # Save the run as a scenario, and make it fail by turning the rule into a denial.
    ui.press("S", ENTER)
    ui.wait_for("1 of 1 scenario passed")
    ui.press("e", CTRL_F, "allow", ESC, DELETE * len("allow"), "deny", CTRL_S)
    ui.wait_for("releaser ✗")
    ui.press(ESC, "4")
    ui.screenshot("tests", showing="expected:")


def main() -> None:
    binary = find_or_build_binary()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        create_project(home)
        with Workbench(binary, home, "tour") as ui:
            capture_tour(ui)
        with Workbench(binary, home) as ui:
            capture_tutorial(ui, home)


if __name__ == "__main__":
    main()
