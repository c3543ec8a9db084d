"""Follows a guide in docs/guides as its reader would, one code block after another.

A block of `sh` is commands, one on each line. A comment on the line above a block says what else to do:

    <!-- test: save experiment.py -->          the block is that file
    <!-- test: leave running until "Ready" -->   the commands get a terminal of their own
    <!-- test: run -->                         the block is Python, to be run as a script
    <!-- test: skip -->                        for the installation, which the tests have behind them

Other blocks, such as sample output, are left alone. No shell is involved, so a command that passes here
means the same in bash and in PowerShell.
"""

import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import GAZESTREAM, PATIENCE_S, Service, free_port, started, until

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
_BLOCK = re.compile(r"(?:<!-- test: ([^\n]*?) *-->\s*)?^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_NEEDS_A_SHELL = re.compile(r"[|&;<>$`\\']|(^|\s)~")
_PROGRAMS = {"gazestream": GAZESTREAM, "python": [sys.executable]}


class Reader:
    """Someone who follows a guide in `folder`. `printed` maps each command to what it printed.

    `service` is the guide's `gazestream serve`, once it runs. It gets a free port, which takes the place
    of 8765 in the guide's files.
    """

    def __init__(self, guide, folder, replace, terminals, options):
        self.printed = {}
        self.service = None
        self._folder, self._terminals, self._options = Path(folder), terminals, options
        self._port = free_port()
        self._running = []
        text = (GUIDES / guide).read_text("utf-8").replace(":8765", f":{self._port}")
        for old, new in replace.items():
            assert old in text, f"{guide} no longer has {old!r}"
            text = text.replace(old, new)
        self._blocks = [(note, kind, textwrap.dedent(code)) for note, kind, code in _BLOCK.findall(text)]

    def follow(self, before=None):
        """Go on to the end, or stop short of the next block that has the text `before` in it."""
        while self._blocks:
            if before is not None and before in self._blocks[0][2]:
                return
            self._do(*self._blocks.pop(0))
        assert before is None, f"no block has {before!r}"

    def press_ctrl_c(self):
        """In every terminal that was left running, the newest first."""
        while self._running:
            process = self._running.pop()
            process.interrupt()
            process.wait(PATIENCE_S)

    def _do(self, note, kind, code):
        commands = [line for line in code.splitlines() if line.strip() and not line.startswith("#")]
        if note.startswith("save "):
            file = self._folder / note.removeprefix("save ")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code, "utf-8")
        elif awaited := re.fullmatch(r'leave running(?: until "(.+)")?', note):
            for line in commands:
                self._leave_running(line, awaited[1] or "")
        elif note == "run":
            self._run(code, [sys.executable, "-c", code])
        elif note:
            assert note == "skip", f"unknown instruction {note!r}"
        elif kind == "sh":
            for line in commands:
                self._run(line, self._words(line))

    def _words(self, line):
        program, *words = shlex.split(line, comments=True)
        unquoted = re.sub(r'"[^"$`]*"|#.*', "", line)
        assert not _NEEDS_A_SHELL.search(unquoted), f"bash and PowerShell would differ on: {line}"
        if words[:1] == ["serve"]:
            words += ["--port", str(self._port)]
        return [*_PROGRAMS[program], *words]

    def _run(self, title, command):
        done = subprocess.run(
            command, cwd=self._folder, capture_output=True, encoding="utf-8", **self._options
        )
        assert done.returncode == 0, f"{title}\n{done.stdout}{done.stderr}"
        self.printed[title] = done.stdout + done.stderr

    def _leave_running(self, line, awaited):
        command = self._words(line)
        process = self._terminals.enter_context(started(command, cwd=self._folder, **self._options))
        self._running.append(process)
        until(lambda: awaited in process.output() or process.poll() is not None, f"{awaited!r} from {line}")
        assert awaited in process.output(), process.output()
        if "serve" in command:
            self.service = Service(process, self._port)
            until(self.service.ready, "the service")


@contextmanager
def following(guide, folder, replace=None, **options):
    """A `Reader` at the start of a guide. `replace` edits its text first; `options` go to each process."""
    with ExitStack() as terminals:
        yield Reader(guide, folder, replace or {}, terminals, options)
