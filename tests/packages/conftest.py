import pytest

from debian_root import ARCHIVE, Root
from fixtures import spawn  # noqa: F401
from harness import BUILD


@pytest.fixture
def root(tmp_path):
    return Root(BUILD / ARCHIVE, tmp_path / "root")
