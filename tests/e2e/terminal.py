"""memfloor in a real terminal. The fixture `terminals` in fixtures.py opens and closes them."""
import os
import re
import subprocess

from harness import BUILD, wait_for

# The pane outlives the program, to show its exit status and what it left of the terminal's settings.
WRAPPER = 'before=$(stty -g); trap : INT; "$@"; s=$?; [ "$before" = "$(stty -g)" ] && echo "exit $s"; read -r _'


class Terminal:
    def __init__(self, socket, *args, size=(80, 24), env=None):
        self.socket = socket
        variables = {"LC_ALL": "C.UTF-8", "TERM": "screen", "NO_COLOR": "", **(env or {})}
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", WRAPPER, "sh",
                  "env", *(f"{name}={value}" for name, value in variables.items()), BUILD / "memfloor", *args)

    def tmux(self, *args):
        return subprocess.run(["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, args)], check=True,
                              stdout=subprocess.PIPE, encoding="utf-8", env={**os.environ, "LC_ALL": "C.UTF-8"}).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def type(self, text):
        return self.press("-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)
        return self

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, *patterns, without=None, styled=False):
        """Waits until one picture matches every pattern, and gives it. ^ and $ are the ends of a line."""
        def picture():
            text = self.text(*["-e"] * styled)
            is_clean = not (without and re.search(without, text, re.M))
            return is_clean and all(re.search(pattern, text, re.M) for pattern in patterns) and text
        try:
            return wait_for(picture, pause=0.03)
        except AssertionError:
            raise AssertionError(f"not {patterns} without {without} in\n{self.text(*['-e'] * styled)}") from None

    def close(self):
        self.tmux("kill-server")
