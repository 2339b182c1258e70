"""Each gate, on scores made to break it alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from diabgpu.data.table import Column, Table
from diabgpu.metrics.calibration import Sigmoid
from diabgpu.metrics.threshold import Threshold
from diabgpu.nightly.config import Gates
from diabgpu.nightly.gates import Contender, beats_chance, compare
from diabgpu.numerics.links import expit
from diabgpu.stages.decide import Decision
from diabgpu.store.registry import State

TRUE = Sigmoid(1.0, 0.0)


class World:
    """Patients whose true log-odds are known."""

    def __init__(self, n_rows=40_000, seed=0):
        self.rng = np.random.default_rng(seed)
        self.truth = self.rng.normal(-2.5, 2, n_rows)
        self.labels = (self.rng.random(n_rows) < expit(self.truth)).astype(np.uint8)
        self.minority = self.rng.random(n_rows) < 0.04

    def model(self, noise=0.0, shift=0.0, cut=-2.3, sigmoid=TRUE):
        raw = self.truth + shift + noise * self.rng.normal(size=len(self.truth))
        decision = Decision(sigmoid, Threshold(float(sigmoid(cut))))
        return Contender("v", decision(raw), sigmoid, self.labels, None)

    def blocked(self, new, champion=None, rivals=(), record=None):
        champion = champion or self.model()
        subgroups = Table((Column.from_numbers("minority", self.minority.astype(float)),))
        found = compare(new, champion, record or champion, rivals, subgroups, Gates())
        return {gate.name: gate.verdict for gate in found if gate.blocks}


@pytest.fixture
def world():
    return World()


def test_an_equal_or_better_model_passes(world):
    assert world.blocked(world.model()) == {}
    assert world.blocked(world.model(), world.model(noise=1)) == {}
    assert world.model().auc.value == pytest.approx(roc_auc_score(world.labels, world.truth))


def test_each_fault_meets_its_gate(world):
    assert world.blocked(world.model(noise=1))["auc"] == "fail"
    assert world.blocked(world.model(sigmoid=Sigmoid(1.0, 0.4))) == {"calibration": "fail"}
    assert world.blocked(world.model(sigmoid=Sigmoid(0.7, -0.3))) == {"calibration": "fail"}
    assert world.blocked(world.model(cut=-1.8)) == {"sensitivity": "fail"}
    assert world.blocked(world.model(cut=-3.2)) == {"alerts": "fail"}
    assert world.blocked(world.model(noise=1.5 * world.minority)) == {"subgroups": "fail"}
    assert world.blocked(world.model(shift=-1.2 * world.minority)) == {"subgroups": "fail"}


def test_small_losses_cannot_add_up(world):
    best = world.model()
    lost = [world.model(shift=k * np.cos(np.arange(40_000))) for k in (0.55, 0.7)]
    assert "auc" not in world.blocked(lost[0], best)
    found = world.blocked(lost[1], lost[0], rivals=[world.model(noise=2), best])
    assert "auc" not in found and "best earlier" in found


def test_a_champion_that_drift_has_thrown_off_is_no_yardstick(world):
    promise = SimpleNamespace(sensitivity=world.model().sensitivity, flagged=0.2)
    for shift in (-2, 2):
        drifted = world.model(noise=0.7, shift=shift)
        assert world.blocked(world.model(), drifted, record=promise) == {}


def test_few_rows_are_inconclusive_and_a_worse_model_rarely_passes():
    worlds = [World(400, seed) for seed in range(100)]
    verdicts = [w.blocked(w.model(noise=0.6)).get("auc", "pass") for w in worlds]
    assert verdicts.count("inconclusive") > 80 and verdicts.count("pass") <= 5


def test_copies_of_a_patient_add_no_certainty():
    world = World(300)
    once = world.model(noise=12)
    copies = np.repeat(np.arange(300), 30)
    scores = Decision(TRUE, Threshold(0.1))(once.scores.raw[copies])
    repeated = Contender("v", scores, TRUE, world.labels[copies], copies)
    assert repeated.auc.error == pytest.approx(once.auc.error, rel=0.05)
    assert beats_chance(repeated, Gates()).blocks


def test_a_champion_that_was_rolled_back_is_no_rival():
    state = State().promoted("v1").promoted("v2").promoted("v3").rolled_back()
    assert (state.champion, state.rivals, state.withdrawn) == ("v2", ("v1",), ("v3",))
