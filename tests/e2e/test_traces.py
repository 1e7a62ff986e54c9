"""The detector at its defaults, on recordings of real processes."""
import json
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE

DATA = SOURCE / "tests/data"


def score(*options, name="traces", program="memfloor"):
    command = [sys.executable, SOURCE / "bench/score_verdicts.py", BUILD / program, DATA / f"{name}.tar"]
    return json.loads(subprocess.check_output([*command, *options]))


@pytest.mark.parametrize("every", ["1", "2"])
def test_leaks_are_found_soon_and_held(every):
    result = score("--every", every)
    assert result["f1"] >= 0.95, result
    assert result["median_minutes"] <= 25
    assert result["held"] >= 0.9 * result["found"]


def test_the_same_shapes_over_a_day_end_rightly():
    result = score("--stretch", "24")
    assert result["f1"] >= 0.9, result


LEAST_F1 = {2: 0.92, 3: 0.94, 4: 0.94, 5: 0.95, 6: 0.92, 7: 0.93, 8: 0.91, 9: 0.89, 10: 0.93,
            11: 0.88, 12: 0.88, 13: 0.94}


@pytest.mark.parametrize("number, least_f1", LEAST_F1.items())
def test_awkward_workloads_get_no_worse(number, least_f1):
    result = score(name=f"workloads-{number}")
    assert result["f1"] >= least_f1, result


@pytest.mark.parametrize("stagger", ["0", "20"])
def test_baselines_and_siblings_hide_no_leaks_and_split_few(stagger):
    result = score("--services", "runtime", "--stagger", stagger, name="workloads-5", program="bench/replay_services")
    assert result["found"] >= 36 and len(result["false"]) <= 1 and result["in_several_incidents"] <= 2, result
