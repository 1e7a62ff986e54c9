"""Cgroup v1 has one figure for all kernel memory, reclaimable or not."""
import pytest

from harness import MIB, wait_for


def test_pipe_buffers_count_and_dentries_do_not(cgroup, agents, spawn, subject):
    files, pipes = cgroup("/files"), cgroup("/pipes")
    agent = agents("--interval", "500ms")
    assert spawn(*files.prefix, "/busybox", "sh", "-c", "cd /tmp; seq 20000 | xargs rm -f").wait() == 0
    subject("piper", "fill-pipe", 16384, 16, prefix=pipes.prefix)
    wait_for(lambda: int(pipes.read("memory.kmem.usage_in_bytes")) > 16 * MIB)
    agent.wait_for_store(more=2)
    recorded = {row["path"]: row["kernel_bytes"] for row in agent.dump("cgroup")}
    assert int(files.read("memory.kmem.usage_in_bytes")) > 3 * MIB
    assert recorded == pytest.approx({"/files": 0, "/pipes": 16 * MIB}, abs=2.5 * MIB)
