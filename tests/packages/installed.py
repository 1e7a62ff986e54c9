"""What every way of installing must give."""
import shutil
import subprocess

from debian_root import output
from harness import BUILD, SOURCE, json_lines, wait_for

# From the prefix. The unit and the completion for zsh lie where each system looks for them.
FILES = ("bin/memfloor sbin/memfloord libexec/memfloor/memfloor-sampler libexec/memfloor/memfloor-webhook "
         "libexec/memfloor/memfloor-cap libexec/memfloor/memfloor-loader libexec/memfloor/memfloor-build-id "
         "libexec/memfloor/memfloor-gauges lib/sysusers.d/memfloor.conf "
         "share/man/man1/memfloor.1 share/man/man5/memfloor.yaml.5 share/man/man8/memfloord.8 "
         "share/bash-completion/completions/memfloor share/bash-completion/completions/memfloord "
         "share/doc/memfloor/install.md share/memfloor/prometheus/host.rules.yml "
         "share/fish/vendor_completions.d/memfloor.fish lib/systemd/system/memfloord.service _memfloor").split()
CONFIG = "/etc/memfloor/memfloor.yaml"
STORE = "/var/lib/memfloor"
# At the default budget, a sample this short can spend nearly all on attaching the probes and reading the heap.
QUICK = """
interval: 250ms
http: {listen: off}
detector: {min_duration: 10s}
escalation: {auto: probes, duration: 15s, budget: 25%}
"""


def package(pattern):
    found = list((BUILD / "packages").glob(pattern))
    assert len(found) == 1, f"expected one {pattern} in {BUILD}/packages; ./quickstart installs builds it"
    return found[0]


def deb():
    return package("memfloor_*.deb")


def tarball():
    return BUILD / f"memfloor-{deb().name.split('_')[1]}.tar.xz"


def missing_from(paths):
    return [name for name in FILES if not any(path.removesuffix(".gz").endswith("/" + name) for path in paths)]


def leaking_line():
    return next(number for number, text in enumerate((SOURCE / "demo/shop.c").read_text().splitlines(), 1)
                if "malloc(" in text)


def names_the_leak(diagnosis):
    """Whether the likeliest finding is the line of the demo's shop that allocates what it loses."""
    stack = diagnosis["findings"][0]["stack"] if diagnosis["findings"] else []
    return ("render_receipt", leaking_line()) in [(frame["function"], frame["line"]) for frame in stack]


def check_that_it_names_a_leak(spawn, prefix, config, folder):
    """Runs the installed programs, which `prefix` puts in the PATH, with no option but the installed `config`."""
    config.write_text(QUICK + 'services: [{match: {name: "*"}, ignore: true}, {match: {cgroup: "*"}, ignore: true},\n'
                              '           {match: {name: "*-shop"}, ignore: false}]\n')
    agent = spawn(*prefix, "memfloord", stderr=subprocess.PIPE, text=True)
    assert any("recording every" in line for line in agent.stderr)
    leaky, _ = (spawn(shutil.copy(BUILD / "demo" / name, folder)) for name in ("leaky-shop", "healthy-shop"))

    def named():
        leaks = json_lines(output(*prefix, "memfloor", "leaks", "--json"))
        return [leak for leak in leaks if leak["diagnosis"] and leak["diagnosis"]["mode"] == "probes"
                and leak["diagnosis"]["findings"]]
    leak, = wait_for(named, timeout=240, pause=1)
    assert (leak["pid"], leak["state"]) == (leaky.pid, "leaking") and names_the_leak(leak["diagnosis"]), leak
    assert "render_receipt" in output(*prefix, "memfloor", "show", "leaky-shop")
    agent.terminate()
    assert agent.wait(60) == 0
