from dataclasses import replace

import numpy as np
import pytest

from diabgpu.cli.doctor import doctor
from diabgpu.device import Device, pick_device
from diabgpu.recipe import Candidate
from diabgpu.stages.classify.base import LEARNERS
from diabgpu.stages.prepare import STAGES
from diabgpu.workflows import doctor as workflow

SECOND_CPU = Device(reason="stands where the GPU would, to test the checks themselves")


def test_it_names_the_device_and_versions_and_claims_no_check(capsys, monkeypatch):
    monkeypatch.setattr("diabgpu.device.pick_device", lambda: Device("cpu", "no driver"))
    doctor()
    out = capsys.readouterr().out
    assert "cpu (no driver)" in out
    assert f"numpy {np.__version__}" in out
    assert "were not run" in out


def test_every_stage_and_classifier_has_a_check():
    assert {name.split()[0] for name in workflow._candidates()} == {*STAGES, *LEARNERS}


@pytest.mark.parametrize("fault", [None, "wrong answer", "crash"])
@pytest.mark.parametrize("name", ["logistic", "judged by AUC"])
def test_a_fault_on_one_device_fails_its_check_alone(monkeypatch, name, fault):
    sound = LEARNERS["logistic"]

    def fit(training, settings):
        if training.device is SECOND_CPU and fault == "crash":
            raise TypeError("Implicit conversion to a NumPy array is not allowed")
        if training.device is SECOND_CPU and fault:
            sample = replace(training.sample, labels=training.labels[::-1].copy())
            training = replace(training, sample=sample)
        return sound.fitter(training, settings)

    monkeypatch.setitem(LEARNERS, "logistic", replace(sound, fitter=fit))
    monkeypatch.setattr(workflow, "_candidates", lambda: {name: Candidate()})
    passed = {check.name: check.passed for check in workflow.check_parity(SECOND_CPU)}
    assert passed == {"read csv": True, "read parquet": True, name: fault is None}


@pytest.mark.gpu
def test_every_gpu_path_agrees_with_the_cpu():
    if (device := pick_device()).kind != "gpu":
        pytest.skip(device.reason)
    assert [check for check in workflow.check_parity(device) if not check.passed] == []
