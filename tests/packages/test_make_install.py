"""`make install` from a clone, which has only what is committed."""
import os
import shlex

import pytest

from debian_root import output
from harness import SOURCE, wait_for
from installed import check_that_it_names_a_leak, missing_from


def files_under(folder):
    return sorted(str(path) for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def make(clone, *words):
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
    return output("make", "-s", f"-j{os.cpu_count()}", "-C", clone, *words, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return tmp_path_factory.mktemp("prefix")


@pytest.fixture(scope="module")
def clone(tmp_path_factory, prefix):
    folder = tmp_path_factory.mktemp("clone")
    output("git", "clone", "--depth=1", SOURCE.as_uri(), folder)
    output("autoreconf", "--install", cwd=folder)
    output("./configure", f"--prefix={prefix}", cwd=folder)
    return folder


@pytest.fixture
def installed(clone, prefix):
    """The words that run a command with the installed programs in its PATH, while the clone is out of reach."""
    make(clone, "install")
    hidden = clone.rename(clone.with_name("hidden"))
    yield ["env", "-C", "/", f"PATH={prefix}/bin:{prefix}/sbin:/usr/bin"]
    hidden.rename(clone)


def test_it_installs_under_its_prefix_and_never_takes_an_edited_configuration(clone, prefix, tmp_path):
    make(clone, "install", f"DESTDIR={tmp_path}")
    staged = tmp_path / prefix.relative_to("/")
    assert files_under(tmp_path) == files_under(staged) and missing_from(files_under(staged)) == []
    assert f"ExecStart={prefix}/sbin/memfloord\n" in (staged / "lib/systemd/system/memfloord.service").read_text()
    make(clone, "uninstall", f"DESTDIR={tmp_path}")
    assert files_under(tmp_path) == []

    config = staged / "etc/memfloor/memfloor.yaml"
    config.write_text("interval: 1s\n")
    for target in "install", "uninstall":
        assert f"Keeping {config}" in make(clone, target, f"DESTDIR={tmp_path}")
    assert files_under(tmp_path) == [str(config)] and config.read_text() == "interval: 1s\n"


def test_it_names_a_leak_away_from_the_clone(installed, prefix, spawn, tmp_path):
    check_that_it_names_a_leak(spawn, installed, prefix / "etc/memfloor/memfloor.yaml", tmp_path)
    assert list(prefix.glob("var/lib/memfloor/segment-*.db"))


def test_the_manual_pages_are_well_formed_and_name_the_prefix(installed, prefix):
    pages = list(prefix.glob("share/man/*/*"))
    assert len(pages) == 3 and output("mandoc", "-Tlint", "-Wwarning", *pages) == ""
    assert all(f"{prefix}/etc/memfloor/memfloor.yaml" in page.read_text() for page in pages)


# Each shell, and the line that lets it find what is under the prefix.
SHELLS = {
    "bash --norc": "XDG_DATA_DIRS={share}; . /usr/share/bash-completion/bash_completion",
    "zsh -f": "fpath+={share}/zsh/site-functions; autoload compinit; compinit -u -D",
    "fish --no-config": "set fish_complete_path {share}/fish/vendor_completions.d; set fish_autosuggestion_enabled 0",
}
TYPED = {
    "memfloor sil\t--li\t": "memfloor silence --lift",
    "memfloor dump cg\t--format=c\t": "memfloor dump cgroup --format=csv",
    "memfloor analyze exp\t": "memfloor analyze export.csv",
    "memfloord --config=exp\t": "memfloord --config=export.csv",
    "memfloord --set escalation.au\tpr\t": "memfloord --set escalation.auto=probes",
    "memfloor watch -- sha256s\t": "memfloor watch -- sha256sum",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(installed, prefix, shell, tmp_path):
    def tmux(*words):
        return output(*installed, f"HOME={tmp_path}", "tmux", "-f", os.devnull, "-L", f"memfloor-{os.getpid()}", *words)

    def shows(text):
        try:
            wait_for(lambda: text in tmux("capture-pane", "-p"))
        except AssertionError:
            pytest.fail(f"no {text!r} in:\n{tmux('capture-pane', '-p')}")

    (tmp_path / "export.csv").touch()
    tmux("new-session", "-d", "-x", "250", "-y", "50", "-c", tmp_path, *shlex.split(shell))
    try:
        tmux("send-keys", SHELLS[shell].format(share=prefix / "share") + "; printf 'rea%s\\n' dy", "Enter")
        shows("ready")
        for keys, line in TYPED.items():
            tmux("send-keys", "C-u", keys)
            shows(line)
    finally:
        tmux("kill-server")
