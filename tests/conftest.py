import pytest

import minigrad as mg


@pytest.fixture(params=["reference", "fast"])
def backend(request):
    """Runs a test on each CPU backend. A missing compiled module is a failure, not a skip."""
    with mg.backend(request.param):
        yield request.param


@pytest.fixture(autouse=True)
def seeded():
    mg.manual_seed(0)
