#!/usr/bin/env python3
"""Remakes the screenshots by driving the real program through the tour and the tutorial, with a scripted model.

It needs `pillow`, `pyte` and the DejaVu fonts. GREENROOM_BIN names a binary to use instead of building one.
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

import pyte

sys.dont_write_bytecode = True
import picture

HERE = Path(__file__).resolve().parent
COLUMNS, ROWS = 132, 36
ENTER, ESC, END, CTRL_F, CTRL_N, CTRL_S = "\r", "\x1b", "\x1b[F", "\x06", "\x0e", "\x13"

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
READING = '{say: "I will read the commits first.", calls: [{bash: {command: "git log --format=%s"}}]}'
REFUSED = f'script: {{releaser: [{READING}, {{say: "I was not allowed to read the log, so I have written no notes."}}]}}'
NOTES = r'"# Release notes\n\n- Take the discount off the sum\n- Add a cart\n"'
ALLOWED = rf"""script: {{releaser: [{READING}, {{calls: [{{write_file: {{file_path: NOTES.md, content: {NOTES}}}}}]}},
  {{say: "I wrote `NOTES.md` from two commits:\n\n- **Fixed:** the discount is taken off the sum.\n- **New:** a cart."}}]}}"""
FILES = {
    "shop/.greenroom/agents/reviewer.md": REVIEWER.format(tools="[read_file, grep, glob]", rule="Report only what you can trigger, worst first."),
    "shop/.claude/agents/reviewer.md": REVIEWER.format(tools="Read, Grep, Bash", rule="Report everything that you notice."),
    "shop/.github/agents/planner.agent.md": "---\nname: planner\ndescription: Plans a sprint.\n---\nPlan.\n",
    "shop/.greenroom/agents/releaser.md": RELEASER,
    "shop/.agents/skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Ships the shop.\n---\nShip.\n",
    ".claude/agents/translator.md": "---\nname: translator\ndescription: Translates.\n---\nTranslate.\n",
    "script.yaml": REFUSED,
}


class Workbench:
    def __init__(self, binary, home, *arguments):
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        env = dict(HOME=str(home), PATH=os.environ["PATH"], COLORTERM="truecolor", GREENROOM_MODEL="script/../script.yaml")
        streams = dict(stdin=theirs, stdout=theirs, stderr=theirs)
        self.process = subprocess.Popen([binary, *arguments], cwd=home / "shop", env=env, start_new_session=True, **streams)
        self.until("greenroom")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while select.select([self.terminal], [], [], max(0, end - time.monotonic()))[0]:
            self.stream.feed(os.read(self.terminal, 1 << 16))

    def until(self, text):
        deadline = time.monotonic() + 30
        while text not in "\n".join(self.screen.display):
            assert time.monotonic() < deadline, f"no {text!r} in\n" + "\n".join(self.screen.display)
            self.pause(0.05)
        self.pause(0.6)

    def press(self, *keys):
        for key in keys:
            os.write(self.terminal, key.encode())
            self.pause(0.3)

    def shoot(self, name, once):
        self.until(once)
        self.pause(1)
        picture.save(self.screen, HERE / f"{name}.png")


def main(home):
    binary = os.environ.get("GREENROOM_BIN")
    if not binary:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
        binary = HERE.parent / os.environ.get("CARGO_TARGET_DIR", "target") / "release/greenroom"
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    git = ["git", "-c", "user.name=greenroom", "-c", "user.email=greenroom@example.invalid"]
    for words in [["init", "-q"], *(["commit", "-q", "--allow-empty", "-m", said] for said in ("Add a cart", "Take the discount off the sum"))]:
        subprocess.run(git + words, cwd=home / "shop", env=dict(HOME=str(home), PATH=os.environ["PATH"]), check=True)

    with Workbench(binary, home, "tour") as ui:
        ui.until("code-reviewer ✓")
        ui.shoot("panels", "wants to edit")

    with Workbench(binary, home) as ui:
        ui.press("j", "]]")
        ui.shoot("library", "Places searched")
        ui.press("[[k", "e", CTRL_F, ", write_file", ESC, "\x7f\x7fel")
        ui.shoot("editor", "misspelt-tool")
        ui.press("\x7f\x7fle", ESC, ENTER, "Write the release notes", ENTER)
        ui.until("wants to run")
        ui.press(CTRL_N)
        ui.until("no notes")
        rule = '  - { tool: Bash, action: allow, matches: { cmd: "git log *" } }'
        ui.press(ESC, "e", CTRL_F, "tools", ESC, END, ENTER, "permissions:", ENTER, rule, CTRL_S, ESC)
        (home / "script.yaml").write_text(ALLOWED)
        ui.press("R")
        ui.until("wants to create")
        ui.press("y")
        ui.shoot("comparison", "[Compare]")
        ui.press("S", ENTER)
        ui.until("1 of 1 scenario passed")
        ui.press("e", CTRL_F, "allow", ESC, "\x1b[3~" * 5, "deny", CTRL_S)
        ui.until("releaser ✗")
        ui.press(ESC, "4")
        ui.shoot("tests", "expected:")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
