"""OOM kills on cgroup v1, seen with the kernel's log and without it."""
import signal

from agent import settings
from harness import MIB, wait_for


def test_an_agent_without_the_kernels_log_infers_the_same_kill(cgroup, agents, subject, tmp_path):
    group = cgroup("/shop", limit=32 * MIB)
    options = ("--interval", "250ms", *settings(escalation__auto="off"))
    logged = agents(*options)
    inferring = agents(*options, store=tmp_path / "other", prefix=("setpriv", "--bounding-set", "-syslog,-sys_admin"))
    bystander = subject("bystander", "hold", 0, 60)
    leaker = subject("leaker", "leak", 4096, prefix=group.prefix)
    assert leaker.wait(120) == -signal.SIGKILL
    bystander.kill()
    for agent, source in (logged, "kernel log"), (inferring, "counters"):
        agent.wait_for_samples(4)
        incident, = wait_for(lambda: agent.leaks("--all"))
        report = incident["post_mortem"]
        assert (report["source"], report["victim"]["pid"], report["growing"][0]["pid"]) == (source, *[leaker.pid] * 2)
        assert report["limit"] == {"kind": "cgroup", "name": "/shop", "size": 32 * MIB}
