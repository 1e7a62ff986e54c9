"""A cgroup's CPU time, throttling and I/O from the hierarchies of v1."""
from test_load import limited, test_a_cgroups_load_is_recorded  # noqa: F401
