import pytest

from diabgpu.data.load import load_cohort
from diabgpu.data.synth import synth_frame
from diabgpu.options import ReadOptions


@pytest.fixture(scope="session")
def sample():
    return synth_frame(300, seed=3)


@pytest.fixture
def load(tmp_path):
    """Load a frame or a path; text or bytes are saved as a file first."""

    def load(source, name="table.csv", trained=None, **options):
        if isinstance(source, str | bytes):
            content = source.encode() if isinstance(source, str) else source
            (source := tmp_path / name).write_bytes(content)
        return load_cohort(source, ReadOptions(**options), schema=trained, hashes=True)

    return load


@pytest.fixture(scope="session")
def values():
    """Decode a column to a list, with None for a missing cell."""
    return lambda column: [[*column.levels.tolist(), None][code] for code in column.codes]


@pytest.fixture(scope="session")
def content(values):
    """Everything about a cohort that a model could learn from."""
    return lambda cohort: ([values(c) for c in cohort.table.columns], cohort.labels.tolist())
