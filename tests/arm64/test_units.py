"""The unit tests, and the two ways through the processes, where `char` has no sign and pages may be large."""
import os
import subprocess

import pytest

from harness import BUILD, run
from test_sweep import obedient, start, test_both_record_the_same_values  # noqa: F401

# These simulations take an emulator too long.
LONG = {"test_fleet", "test_ring", "test_sampler_growth", "test_shapes"}
UNITS = sorted({path.name for path in BUILD.glob("tests/unit/test_*") if not path.suffix} - LONG)


@pytest.mark.parametrize("name", UNITS)
def test_unit(name):
    run(f"tests/unit/{name}", timeout=900)


if __name__ == "__main__":
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", BUILD, "check-programs"], stdout=subprocess.DEVNULL,
                   check=True)
