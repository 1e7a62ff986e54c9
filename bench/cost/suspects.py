"""Many incidents at once: what the agent and its helpers use together, and whether a server feels it."""
import contextlib
import shutil
import signal
import time
from collections.abc import Iterator
from string import ascii_lowercase

import server
from meter import cpu_seconds, pss_mib
from programs import PORTS, RECORDING, Bench, agent_command, load, scraping, status
from tests.programs.processes import Process, own_cpu_seconds, running

LEAKING, HEALTHY, LEAK_KIB_PER_S = 50, 90, 64
BUDGET, PATIENCE_S = 0.05, 300
# Samples come 10 times as often as by default, and inspections and looks are due 60 times as often.
HURRIED = "interval=1s", "detector.min_duration=20s", "detector.min_growth=512KiB", f"escalation.budget={BUDGET:.0%}"


def count_leaks(port: int) -> int:
    with contextlib.suppress(OSError):
        return sum(leak["state"] == "leaking" and leak["name"].startswith("leak-") for leak in status(port)["leaks"])
    return 0


@contextlib.contextmanager
def investigating(bench: Bench) -> Iterator[Process]:
    """Gives the agent, once every leak is confirmed."""
    folder, port = bench.folder(), next(PORTS)
    with contextlib.ExitStack() as stack:
        stack.enter_context(load(bench, "processes", HEALTHY, 10))
        # Processes of one program would share an incident, and so would names that differ only in a number.
        for number in range(LEAKING):
            program = folder / f"leak-{ascii_lowercase[number // 26]}{ascii_lowercase[number % 26]}"
            shutil.copy(bench.build / "bench/cost/load", program)
            stack.enter_context(load(bench, "leak", LEAK_KIB_PER_S, program=program))
        agent = stack.enter_context(running(agent_command(bench, bench.folder(), port, *HURRIED), **RECORDING))
        stack.enter_context(scraping(port, 15))
        deadline = time.monotonic() + PATIENCE_S
        while count_leaks(port) < LEAKING:
            assert time.monotonic() < deadline, f"only {count_leaks(port)} leaks were confirmed"
            time.sleep(2)
        yield agent


def suspects(bench: Bench) -> None:
    """50 leaks among 140 processes, all under investigation, against the budget"""
    with investigating(bench) as agent:
        began, own, together = time.monotonic(), own_cpu_seconds(agent.pid), cpu_seconds(agent.pid)
        time.sleep(bench.seconds)
        seconds = time.monotonic() - began
        own, together = own_cpu_seconds(agent.pid) - own, cpu_seconds(agent.pid) - together
        print(f"{LEAKING} incidents: the agent takes {1000 * own / seconds:.1f} ms a sample; with its helpers "
              f"{together / seconds:.2%} of a core, of a budget of {BUDGET:.0%}; {pss_mib(agent.pid):.1f} MiB",
              flush=True)


def redis_with_suspects(bench: Bench) -> None:
    """Redis beside those leaks, by turns with the agent at work and stopped"""
    @contextlib.contextmanager
    def at_work() -> Iterator[None]:
        agent.send_signal(signal.SIGCONT)
        yield
        agent.send_signal(signal.SIGSTOP)

    def of_helpers() -> float:
        return cpu_seconds(agent.pid) - own_cpu_seconds(agent.pid)

    with investigating(bench) as agent:
        agent.send_signal(signal.SIGSTOP)
        try:
            before = of_helpers()
            server.compare(bench, at_work)
            print(f"  the helpers used {of_helpers() - before:.1f} s of CPU meanwhile")
        finally:
            agent.send_signal(signal.SIGCONT)
