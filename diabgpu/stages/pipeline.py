"""The fitted pipeline, from clinical columns to raw scores."""

import numpy as np

from diabgpu.data.table import Table
from diabgpu.device import namespace, to_host
from diabgpu.recipe import Candidate
from diabgpu.records import record
from diabgpu.stages.classify.base import LEARNERS, Classifier, Contributions
from diabgpu.stages.features import Features
from diabgpu.stages.prepare import Preparation

BATCH_CELLS = 1 << 25


@record
class Pipeline:
    """Every learned step before calibration."""

    preparation: Preparation
    classifier: Classifier

    def raw_scores(self, table: Table) -> np.ndarray:
        """Return the first setting's float32 score of each row, on the host."""
        features = self.preparation(table)
        parts = [
            to_host(self.classifier.scores(features.take(r))[0]) for r in row_batches(features)
        ]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def explain(self, table: Table) -> Contributions:
        return self.classifier.explain(self.preparation(table))


def row_batches(features: Features) -> list[slice]:
    """Cut the rows so that the dense view of a batch stays small, or fills a GPU."""
    cells = BATCH_CELLS * (1 if namespace(features.blocks[0].codes) is np else 16)
    size = max(cells // max(len(features.names), 32), 1)
    return [slice(start, start + size) for start in range(0, len(features), size)]


def why_unsaved(candidate: Candidate) -> str | None:
    """Say why `candidate` may be compared but not saved, if that is so."""
    if candidate.clean.outliers == "replace":
        return "it replaces outliers, which would hide a truly high value"
    if candidate.decide.band == "flip":
        return "it flips flags in a fixed band"
    return LEARNERS[candidate.classify.model].unsaved
