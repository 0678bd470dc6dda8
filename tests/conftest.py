import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Caches, journals and settings stay out of the user's folders and out of other tests."""
    monkeypatch.setenv("HFVIEWER_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def real():
    """The folder of other people's recordings, which is not part of the project."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return REAL_DATA
