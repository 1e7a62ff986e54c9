"""The detector at its defaults, on recordings of real processes."""
import collections
import csv
import lzma
import statistics

import pytest

from harness import SOURCE, json_lines, memfloor

TRACES = SOURCE / "tests" / "data" / "traces"
LABELS = list(csv.DictReader((TRACES / "labels.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def samples():
    by_trace = collections.defaultdict(list)
    with lzma.open(TRACES / "samples.csv.xz", "rt") as file:
        for row in csv.DictReader(file):
            by_trace[row["trace"]].append((int(row["time"]), int(row["anon_kib"]) * 1024))
    return by_trace


def judge(samples, folder, stretch=1, every=1):
    """Gives each label with the times at which its trace was flagged and whether it ended so."""
    files = [folder / f"{label['trace']}.csv" for label in LABELS]
    for file in files:
        rows = [f"{time * stretch},{size}\n" for time, size in samples[file.stem][::every]]
        file.write_text("time,anon_bytes\n" + "".join(rows))
    results = json_lines(memfloor("analyze", "--json", *files).stdout)
    assert len(results) == len(LABELS)
    for label, result in zip(LABELS, results):
        flags = [step["time"] for step in result["transitions"] if step["state"] == "leaking"]
        yield label, flags, result["state"] == "leaking"


def f1(hits, errors):
    return 2 * hits / (2 * hits + len(errors))


@pytest.mark.parametrize("every", [1, 2])
def test_leaks_are_found_soon_and_held(samples, tmp_path, every):
    delays, errors, held = [], [], 0
    for label, flags, at_end in judge(samples, tmp_path, every=every):
        onset = float(label["onset_s"] or 0)
        if label["label"] == "leak" and flags and flags[0] >= onset:
            delays.append(flags[0] - onset)
            held += at_end and len(flags) == 1
        elif label["label"] == "leak" or (flags if label["label"] == "healthy" else at_end):
            errors.append(label)
    assert f1(len(delays), errors) >= 0.95, errors
    assert statistics.median(delays) <= 25 * 60
    assert held >= 0.9 * len(delays)


def test_the_same_shapes_over_a_day_end_rightly(samples, tmp_path):
    ends = [(label, at_end) for label, _, at_end in judge(samples, tmp_path, stretch=24)]
    errors = [label for label, at_end in ends if at_end != (label["label"] == "leak")]
    assert f1(sum(at_end and label["label"] == "leak" for label, at_end in ends), errors) >= 0.9, errors
