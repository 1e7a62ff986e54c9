"""How quickstart installs, on a mock of RHEL 9 without EPEL. tests/packages/test_source.py has real Debians."""
import shutil
import subprocess

from harness import SOURCE

MOCKS = {
    "id": "echo 0",
    "rpm": 'case $3 in libcsv-devel | capstone-devel | sqlite-devel) exit 1 ;; esac',
    "dnf": 'case $* in "-q repoquery --whatprovides sqlite-devel") echo sqlite-devel-3.34.1 ;;\n'
           '"install -y -q sqlite-devel") echo installed ;; install*) exit 1 ;; esac',
}


def test_it_installs_what_is_offered_and_names_the_rest(tmp_path):
    for name, script in MOCKS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for name in "awk", "cat", "dirname", "rm":
        (tmp_path / name).symlink_to(shutil.which(name))
    done = subprocess.run([shutil.copy(SOURCE / "quickstart", tmp_path), "packages", "build"], capture_output=True,
                          text=True, env={"PATH": str(tmp_path)})
    assert done.returncode == 0 and "installed\n" in done.stderr, done.stderr
    assert "do not offer: libcsv-devel capstone-devel\n" in done.stderr and "EPEL" in done.stderr
