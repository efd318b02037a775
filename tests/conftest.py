import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# Each runs for minutes on one worker. Started last, it would leave the other workers idle.
SLOW_FILE_NAMES = {"test_scores.py", "test_paper_system.py", "test_tracker.py", "test_evaluate.py", "test_plugin.py"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOW_FILE_NAMES)


@pytest.fixture(scope="session")
def reference():
    """The folder of reference footage, tensors and peers' results."""
    folder = os.environ.get("COCOLOT_REFERENCE_DATA")
    if not folder:
        pytest.skip("COCOLOT_REFERENCE_DATA does not name the reference data")
    return Path(folder).resolve()
