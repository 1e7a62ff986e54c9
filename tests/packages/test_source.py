"""./quickstart in fresh roots of an older and a newer Debian. Debian 11 has libbpf 0.3, clang 11 and libmagic 5.39."""
import pytest

from debian_root import Root, bootstrap, copy_source
from harness import BUILD, SOURCE
from installed import leaking_line

DEMO = "cd /source && CFLAGS='-O0 -g' ./quickstart demo"
RELEASES = {11: "bullseye", 13: "trixie"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives a root of that release in which the demo has been run, and what that printed."""
    done = {}

    def build(version):
        if version not in done:
            archive = BUILD / f"debian-{RELEASES[version]}.tar"
            bootstrap(archive, RELEASES[version])
            root = Root(archive, tmp_path_factory.mktemp(RELEASES[version]) / "root")
            assert (root / "etc/debian_version").read_text().startswith(f"{version}.")
            copy_source(SOURCE, root / "source")
            done[version] = root, root.online(DEMO)
        return done[version]
    return build


@pytest.mark.parametrize("version", RELEASES)
def test_the_demo_names_the_leaking_line(built, version):
    _, said = built(version)
    assert "render_receipt" in said and f"shop.c:{leaking_line()}" in said, said
    assert ("libbpf 0.3" in said) == (version == 11) and " warning: " not in said, said


def test_it_does_without_what_the_distribution_lacks_and_says_the_cost(built):
    root, _ = built(11)
    root.write("etc/apt/preferences", "Package: libbpf-dev libcsv-dev libdebuginfod-dev\nPin: version *\n"
                                      "Pin-Priority: -1\n")
    root.sh("dpkg --purge libbpf-dev libcsv-dev libdebuginfod-dev && rm -r /source/build")
    first, again = root.online(DEMO), root.online("cd /source && ./quickstart --check-config")
    assert "leaky-shop" in first, first
    for said in first, again:
        assert "do not offer: libcsv-dev libdebuginfod-dev libbpf-dev\n" in said, said
        assert "no probes to name the line" in said and "'memfloor analyze' cannot read files" in said, said
    assert "built without libcsv" in root.sh("! /source/build/memfloor analyze /etc/passwd 2>&1")


def test_all_that_it_cannot_do_without_is_named_at_once(built):
    root, _ = built(13)
    root.sh("dpkg --purge libyaml-dev libpfm4-dev")
    said = root.sh("mkdir /other && cd /other && ! /source/configure --quiet 2>&1")
    assert "needs the development files of: yaml-0.1, libpfm4." in said
