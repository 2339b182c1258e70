"""Copies and waits, counted in the simulation on the CPU."""

from dataclasses import replace

import numpy as np
import pytest

import diabgpu
from diabgpu.data.load import load_cohort
from diabgpu.data.splits import hold_out
from diabgpu.data.synth import synth_frame
from diabgpu.options import ReadOptions
from diabgpu.recipe import Enrich, load_recipe
from diabgpu.stages.classify.base import list_settings
from diabgpu.stages.prepare import Preparer
from diabgpu.validation.protocol import prepare_rows
from diabgpu.validation.tasks import FitTask, Fold, Job
from tests.gpu import simulated_cupy as cupy

RECIPE = load_recipe("enrichment")
ENRICHED = RECIPE.candidates["enriched"]


def rows_on(device, n_rows):
    cohort = load_cohort(synth_frame(n_rows, seed=0), ReadOptions())
    return prepare_rows(cohort, hold_out(cohort, 0.25, 0), RECIPE.validation, 0).to(device.xp)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + np.ones(3),
        lambda x: np.ones(3) @ x,
        lambda x: np.asarray(x),
        lambda x: np.exp(x),
        lambda x: x[np.arange(2)],
        lambda x: x.__setitem__(slice(None), [1, 2, 3]),
        lambda x: list(x),
        lambda x: cupy.concatenate([x, np.ones(3)]),
        lambda x: cupy.take(x, x.astype(int), mode="clip"),
    ],
)
def test_the_simulation_refuses(mistake):
    with pytest.raises(TypeError):
        mistake(cupy.ones(3))


def test_the_table_goes_to_the_device_once(simulated):
    traffic = cupy.reset()
    run = diabgpu.train(synth_frame(20_000, seed=0), device="gpu", only=["baseline", "enriched"])
    n_columns = len(run.metrics["data"]["features"])
    # Tables of levels, and the look-ups that recode them, are shorter than the test rows.
    per_row = [part for part in traffic.uploads if max(np.shape(part)) >= 4000]
    # Each column's training and test codes, then the labels, the folds and perhaps the units.
    assert 2 * n_columns + 2 <= len(per_row) <= 2 * n_columns + 3
    assert {part.dtype.kind for part in per_row} == {"u"}


def test_a_fold_waits_a_bounded_number_of_times_and_downloads_little(simulated):
    task = FitTask(Fold(0, 0), (Job(ENRICHED, list_settings(ENRICHED.classify, 0)),))
    for n_rows in (10_000, 200_000):
        rows = rows_on(simulated, n_rows)
        traffic = cupy.reset()
        assert task.run(rows, simulated)[0].failure is None
        assert traffic.waits <= 200
        assert traffic.operations <= 3000
        # Eight tallies, and the sample of rows that gives the Hessians.
        assert traffic.downloaded_bytes <= 5 << 20


def test_enrichment_costs_the_same_launches_for_any_rows_or_components(simulated):
    counts = set()
    for n_rows, components, starts in ((2000, 1, 1), (2000, 20, 5), (50_000, 20, 5)):
        sample = rows_on(simulated, n_rows).training
        traffic = cupy.reset()
        candidate = replace(ENRICHED, enrich=Enrich(max_components=components, starts=starts))
        assert len(Preparer(sample, 0, simulated)(candidate).features) == len(sample)
        counts.add((traffic.waits, traffic.operations))
    assert len(counts) == 1
