"""Runs a command on a terminal, presses Ctrl-C once a file appears, and exits as the command does.

Usage: ctrl_c.py FILE COMMAND...
"""

import os
import pty
import select
import sys
from pathlib import Path


def run(cue: Path, command: list[str]) -> int:
    child, terminal = pty.fork()
    if child == 0:
        os.execvp(command[0], command)
    pressed = False
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        try:
            if select.select([terminal], [], [], 0.1)[0]:
                sys.stdout.buffer.write(os.read(terminal, 4096))
        except OSError:  # The command has closed its terminal, and is about to end.
            continue
        if not pressed and cue.exists():
            os.write(terminal, b"\x03")
            pressed = True


if __name__ == "__main__":
    sys.exit(run(Path(sys.argv[1]), sys.argv[2:]))
