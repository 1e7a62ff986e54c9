"""A Debian root, booted in QEMU under its own systemd. A root shell on its second serial port takes commands."""
import base64
import fcntl
import select
import subprocess
import time
from pathlib import Path

import machine
from debian_root import output
from harness import BUILD, json_lines, wait_for

MEMORY_MIB = 1024
PATIENCE_S, NUDGE_S = 900, 10
# A line in: a script. A line out: its exit status and its output. The texts are in base 64.
SHELL = """#!/bin/bash
stty raw -echo
echo 0
while read -r line; do
    base64 -d <<<"$line" >/run/script
    sh -e /run/script </dev/null >/run/output 2>&1
    echo "$? $(base64 -w0 /run/output)"
done
"""
SHELL_UNIT = """[Service]
ExecStart=/usr/local/bin/serial-shell
StandardInput=tty
TTYPath=/dev/ttyS1
Type=idle
"""


class Guest:
    def __init__(self, root, work, more_modules=()):
        root.write("usr/local/bin/serial-shell", SHELL, 0o755)
        root.write("etc/systemd/system/serial-shell.service", SHELL_UNIT)
        root.sh("systemctl add-wants multi-user.target serial-shell.service\n"
                "systemctl mask getty.target timers.target e2scrub_reap.service")
        output("/sbin/mkfs.ext4", "-q", "-d", root.path, work / "disk", "4G")
        kernel = BUILD / "-".join(["guest-kernel", *more_modules])
        # Several files boot guests at once.
        with open(f"{kernel}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            machine.fetch_kernel(kernel, more_modules=more_modules)
        machine.make_initramfs(work, kernel, Path(__file__).with_name("switch_root.sh"), {})
        self.console = work / "console"
        words = [*machine.boot_words(work, kernel, MEMORY_MIB, ""),
                 "-serial", f"file:{self.console}", "-serial", "stdio"]
        self.process = subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self):
        self.process.kill()
        self.process.wait()

    def read_answer(self):
        line, deadline = b"", time.monotonic() + PATIENCE_S
        while not line.endswith(b"\n"):
            is_waiting = time.monotonic() < deadline and self.process.poll() is None
            assert is_waiting, f"the guest does not answer\n{self.console.read_text(errors='replace')}"
            if select.select([self.process.stdout], [], [], NUDGE_S)[0]:
                line += self.process.stdout.read1()
                continue
            # The guest can lose its timer, and then sleeps until another interrupt. Its shell skips blanks, and
            # until that has started they are echoed.
            self.process.stdin.write(b" ")
            self.process.stdin.flush()
        status, _, text = line.strip().partition(b" ")
        return int(status), base64.b64decode(text).decode(errors="replace")

    def run(self, script):
        """The exit status and the output."""
        self.process.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.process.stdin.flush()
        return self.read_answer()

    def sh(self, script):
        status, text = self.run(script)
        assert status == 0, f"{script}: exit {status}\n{text}\n{self.journal()}"
        return text.strip()

    def json(self, script):
        return json_lines(self.sh(f"{script} --json 2>/dev/null"))

    def write(self, path, text):
        self.sh(f"mkdir -p {Path(path).parent} && cat >{path} <<'END'\n{text}\nEND")

    def property(self, name, unit="memfloord"):
        return self.sh(f"systemctl show --value -p {name} {unit}")

    def journal(self):
        return self.run("journalctl --no-pager -n 60 -o short-monotonic")[1]

    def wait_for(self, condition, timeout=PATIENCE_S):
        try:
            return wait_for(condition, timeout, pause=2)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.run('memfloor leaks --all')[1]}\n{self.journal()}") from None
