from fixtures import agents, spawn, subject, terminals  # noqa: F401
