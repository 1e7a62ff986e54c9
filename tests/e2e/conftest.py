from fixtures import agents, pytest_runtest_makereport, spawn, subject, terminals  # noqa: F401
