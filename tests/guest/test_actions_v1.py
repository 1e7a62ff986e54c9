"""The same caps with memory on cgroup v1."""
from test_actions import (test_a_cap_and_a_signal_take_effect_and_a_dry_run_changes_nothing,  # noqa: F401
                          test_a_cap_spares_the_root_the_agent_pid_1_and_a_lower_limit)
