"""Allocation and fault stacks on arm64, in each kind of code that differs there."""
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from sampling import SINGLE_LINKS_SECONDS, VICTIMS, functions, sample, suite, victim, whole

# Return addresses are signed, and functions start with landing pads.
suite.RECIPES["scenarios-signed"] = [*suite.RECIPES["scenarios"], "-mbranch-protection=standard"]
CASES = [suite.CASES[name] for name in ("aligned", "raw-mmap", "jemalloc", "musl", "c++", "c++-throws")]
CASES += [replace(suite.CASES[name], name=f"{name}-signed", program="scenarios-signed")
          for name in ("200-bytes", "system-call")]


def diagnose(case):
    with victim(case) as process:
        return sample(process.pid, seconds=SINGLE_LINKS_SECONDS)


@pytest.fixture(scope="module")
def diagnoses():
    with ThreadPoolExecutor(2) as pool:
        yield {case: pool.submit(diagnose, case) for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_true_line_is_named_with_its_callers_and_no_other(diagnoses, case):
    diagnosis = diagnoses[case].result()
    assert suite.is_right(case, diagnosis), whole(diagnosis)
    if case.culprit:
        assert {"main", "serve"} & set(functions(diagnosis["findings"][0])), whole(diagnosis)
    if place := suite.marked_line(case.culprit):
        finding = diagnosis["findings"][0]
        frame = finding["stack"][finding["own_frame"]]
        assert (os.path.basename(frame["file"]), frame["line"]) == place


if __name__ == "__main__":
    for program in {case.program for case in CASES}:
        suite.build(program, VICTIMS)
