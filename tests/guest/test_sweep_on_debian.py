"""The task iterator on an older kernel, and in the PID namespace that has kernel threads."""
from test_sweep import obedient, start, test_both_record_the_same_values  # noqa: F401


def test_both_see_the_same_processes(start):  # noqa: F811
    both = start("on"), start("off")
    seen = []
    for agent in both:
        agent.wait_for_samples(10)
    for agent in both:
        since = agent.status()["time"] - 0.5
        agent.wait_for_store()
        rows = agent.dump("process", "-b", f"{since:.3f}")
        seen.append({(row["pid"], row["ppid"], row["start_ticks"], row["name"], row["anon_bytes"] is None)
                     for row in rows if row["pid"] < both[0].process.pid and "kworker" not in row["name"]})
    assert seen[0] == seen[1] and len(seen[0]) > 20
