"""What `memfloor memory --json` prints, checked for what holds of every tree."""
import re
from collections import Counter
from pathlib import Path

from harness import json_lines, memfloor


def read_tree(*args, ram=None):
    """The rows by their part."""
    rows = json_lines(memfloor("memory", "--json", *args).stdout)
    tree = {row["part"]: row for row in rows}
    assert len(tree) == len(rows) and all(row["bytes"] >= 0 for row in rows)
    sums = Counter()
    for row in rows:
        sums[row["parent"]] += row["bytes"]
    assert sums.pop(None) == (ram or int(re.search(r"\d+", Path("/proc/meminfo").read_text())[0]) * 1024)
    assert sums == {part: tree[part]["bytes"] for part in sums}
    return tree
