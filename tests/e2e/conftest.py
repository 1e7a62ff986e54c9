from fixtures import agents, spawn, subject  # noqa: F401
