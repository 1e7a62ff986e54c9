"""The .deb, on a host without systemd. test_systemd.py has the rest."""
from debian_root import output
from harness import SOURCE
from installed import CONFIG, STORE, check_that_it_names_a_leak, deb, missing_from, package, tarball


def test_lintian_has_no_warning():
    assert output("lintian", "--fail-on", "error,warning", deb(), package("memfloor-dbgsym_*.deb")) == ""


def test_the_tarball_has_every_file_of_the_repository():
    packed = {name.partition("/")[2] for name in output("tar", "-tf", tarball()).splitlines()}
    assert set(output("git", "-C", SOURCE, "ls-files").splitlines()) - packed == {".gitignore"}


def test_with_only_its_dependencies_it_names_a_leak_and_is_purged(root, spawn, tmp_path):
    root.install(deb())
    files = root.sh("dpkg -L memfloor").split()
    assert missing_from(files) == []
    assert root.sh("dpkg-query -W -f '${Conffiles}' memfloor").split()[0] == CONFIG
    assert root.sh(f"stat -c '%a %U:%G' {STORE}") == "2750 root:memfloor\n"
    assert "not found" not in root.sh("ldd /usr/bin/memfloor /usr/sbin/memfloord /usr/libexec/memfloor/*")
    check_that_it_names_a_leak(spawn, root.prefix, root / CONFIG, tmp_path)

    root.sh("dpkg --remove memfloor")
    assert list((root / STORE).glob("segment-*.db")) and "probes" in (root / CONFIG).read_text()
    root.sh("dpkg --purge memfloor")
    assert root.sh("find / -xdev -name '*memfloor*'") == ""
