import pytest

from diabgpu.data.synth import synth_frame
from tests.nightly.site import Site


@pytest.fixture(scope="session")
def patients():
    """A table to take growing extracts from, with ids and repeat visits."""
    return synth_frame(60_000, seed=3, ids=True)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def _two_champions(tmp_path_factory, patients):
    site = Site(tmp_path_factory.mktemp("established"))
    assert site.night(patients[:10_000]).outcome == "promoted"
    assert site.night(patients[:10_300]).outcome == "promoted"
    return site


@pytest.fixture
def established(_two_champions, tmp_path):
    """A site whose champion, v0002 from 10,300 rows, has replaced v0001."""
    return _two_champions.copy(tmp_path / "site")
