import os
import tempfile
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def pytest_configure(config):
    """Tests share one cache of their own, and never the user's."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="gamedsl-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["GAMEDSL_CACHE_DIR"] = folder.name


@pytest.fixture
def case():
    """Loads a game from tests/cases by its name."""
    import gamedsl

    return lambda name, **params: gamedsl.load(CASES / f"{name}.game", **params)
