"""The .rpm. It is built against Debian's libraries here, so it is installed on Debian too."""
import pytest

from debian_root import output
from harness import SOURCE
from installed import CONFIG, STORE, check_that_it_names_a_leak, deb, missing_from, tarball


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Built here, on the core that the guest leaves idle."""
    folder = tmp_path_factory.mktemp("rpm")
    output(SOURCE / "packaging/build-package.sh", "rpm", tarball(), folder)
    return next(folder.glob("memfloor-[0-9]*.rpm"))


def test_it_carries_the_files_and_declares_its_libraries(package):
    assert missing_from(output("rpm", "-qpl", package).split()) == []
    assert output("rpm", "-qp", "--configfiles", package).split() == [CONFIG]
    assert "libsqlite3.so" in output("rpm", "-qp", "--requires", package)


def test_it_names_a_leak_and_keeps_the_recording_and_the_configuration(package, root, spawn, tmp_path):
    def rpm(*words):
        output("unshare", "--mount", "--net", "rpm", "--root", root.path, "--nodeps", *words)

    # rpm cannot see what dpkg installs, so the libraries come with the .deb, which then goes.
    root.install(deb(), "systemd")
    root.sh("dpkg --purge memfloor && groupdel memfloor")
    rpm("--install", package)
    assert root.sh(f"stat -c '%a %U:%G' {STORE}") == "2750 root:memfloor\n"
    # Debian has no presets, and without them systemd enables.
    assert root.sh("systemctl is-enabled memfloord") == "enabled\n"
    check_that_it_names_a_leak(spawn, root.prefix, root / CONFIG, tmp_path)

    edited, leaks = (root / CONFIG).read_text(), root.sh("memfloor leaks --all --json")
    rpm("--reinstall", package)
    assert ((root / CONFIG).read_text(), root.sh("memfloor leaks --all --json")) == (edited, leaks)
    assert root.sh("systemctl is-enabled memfloord") == "enabled\n"
    rpm("--erase", "memfloor")
    assert list((root / STORE).glob("segment-*.db")) and (root / f"{CONFIG}.rpmsave").read_text() == edited
    assert root.sh("find /usr /etc/systemd -name '*memfloor*'") == ""
