import pytest


@pytest.fixture(scope="session")
def launchpad():
    """Builds run config that sets these settings and logs nothing."""
    return lambda **settings: {
        "resources": {"clv": {"config": settings}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
