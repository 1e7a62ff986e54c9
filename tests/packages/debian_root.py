"""A fresh Debian, with nothing but what debootstrap's minbase has."""
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

ARCHIVE = "debian-root.tar"
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8",
               "DEBIAN_FRONTEND": "noninteractive"}


def output(*command, **options):
    """What a command prints. It must succeed."""
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


def proxies():
    """Those that the host's apt uses, as variables of the environment."""
    return shlex.split(output("apt-config", "shell", "http_proxy", "Acquire::http::Proxy",
                              "https_proxy", "Acquire::https::Proxy"))


def bootstrap(archive, release=None):
    """Packs a root of that release, or of the host's, into the archive. It comes from the host's mirror."""
    if archive.exists():
        return
    own_release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                     f"Codename: {own_release}").split()
    if not mirrors:
        raise SystemExit("apt knows no mirror of Debian. These tests need Debian on x86-64, after `apt-get update`.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "root"
        # Its mounts end with the namespace, however it ends.
        output("unshare", "--mount", "--pid", "--fork", "env", *proxies(),
               "/usr/sbin/debootstrap", "--variant=minbase", release or own_release, root, mirrors[0])
        output("tar", "-cf", f"{archive}.tmp", "-C", root, "--exclude=*.deb", "--exclude=./var/lib/apt/lists/*", ".")
    os.rename(f"{archive}.tmp", archive)


def copy_source(source, folder):
    """What git tracks, as it is in the working tree."""
    for name in output("git", "-C", source, "ls-files").splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, folder / name)


class Root:
    def __init__(self, archive, path):
        self.path = path
        path.mkdir()
        output("tar", "-xpf", archive, "--numeric-owner", "-C", path)
        self.write("etc/dpkg/dpkg.cfg.d/no-sync", "force-unsafe-io\n")

    def __truediv__(self, name):
        return self.path / name.lstrip("/")

    @property
    def prefix(self):
        """The words that run a command inside it, with a loopback of its own and no network."""
        enter = 'mount -t proc proc "$0/proc" && mount -t sysfs -o ro sysfs "$0/sys" && busybox ip link set lo up'
        return ["unshare", "--mount", "--net", "sh", "-c", f'{enter} && exec /usr/sbin/chroot "$0" "$@"', self.path,
                "/usr/bin/env", "-i", *map("=".join, ENVIRONMENT.items())]

    def online(self, script):
        """Runs a script inside it that can reach the mirror. Gives its output and its messages."""
        enter = 'mount -t proc proc "$0/proc" && mount -t sysfs -o ro sysfs "$0/sys"'
        shutil.copy("/etc/resolv.conf", self / "etc")
        return output("unshare", "--mount", "sh", "-c", f'{enter} && exec /usr/sbin/chroot "$0" "$@" 2>&1', self.path,
                      "/usr/bin/env", "-i", *map("=".join, ENVIRONMENT.items()), *proxies(), "sh", "-ec", script)

    def write(self, name, text, mode=0o644):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(text)
        (self / name).chmod(mode)

    def sh(self, script):
        return output(*self.prefix, "sh", "-ec", script)

    def install(self, *packages):
        """Installs names and files with what they depend on, but not what they recommend. The host's apt downloads."""
        downloads = self / "tmp/packages"
        (downloads / "partial").mkdir(parents=True)
        output("apt-get", "install", "-y", "--download-only", "--no-install-recommends",
               "-o", "APT::Sandbox::User=root", "-o", "Debug::NoLocking=true",
               "-o", f"Dir::State::status={self / 'var/lib/dpkg/status'}",
               "-o", f"Dir::State::extended_states={downloads}/states", "-o", f"Dir::Cache::archives={downloads}",
               "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", *packages)
        for package in packages:
            if isinstance(package, Path):
                shutil.copy(package, downloads)
        self.sh("apt-get install -y --no-install-recommends /tmp/packages/*.deb && rm -r /tmp/packages")
