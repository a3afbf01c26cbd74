import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets; its sibling `reference` holds other programs' fits."""
    if not os.environ.get("FITWM_DATA"):
        pytest.skip("FITWM_DATA is not set")
    return Path(os.environ["FITWM_DATA"])
