"""A folder as a hospital would keep it: a config, an extract and a registry."""

import shutil
import subprocess
import sys

import pytest
import tomli_w

import diabgpu
from diabgpu.nightly.decision import Decision
from diabgpu.store.registry import Registry

QUICK_RECIPE = """
validation = { folds = 3, repeats = 1 }
candidates.baseline.classify.grid = { C = [0.1, 1] }
candidates.enriched = { enrich.max_components = 4, classify.grid = { C = [0.1, 1] } }
"""


class Site:
    def __init__(self, folder):
        self.folder, self.config = folder, folder / "nightly.toml"
        self.extract, self.registry = folder / "extract.csv", folder / "registry"
        if not self.config.exists():
            (folder / "quick.toml").write_text(QUICK_RECIPE)
            self.configure()

    def copy(self, folder):
        return Site(shutil.copytree(self.folder, folder))

    def configure(self, **keys):
        usual = {"recipe": "quick.toml", "only": "baseline", "report": False, "device": "cpu"}
        paths = {"data": self.extract.name, "registry": self.registry.name}
        self.config.write_text(tomli_w.dumps(paths | usual | keys))

    def night(self, extract=None, **keywords):
        if isinstance(extract, bytes):
            self.extract.write_bytes(extract)
        elif extract is not None:
            extract.write_csv(self.extract)
        return diabgpu.retrain(self.config, **keywords)

    def rejects(self, extract, match):
        """Run a bad night, which must change nothing but the log."""
        before = self.state if self.registry.exists() else None
        with pytest.raises(diabgpu.InputError, match=match) as caught:
            self.night(extract)
        state = self.state
        assert not before or (state.champion, state.versions) == (before.champion, before.versions)
        decision = Registry(self.registry).decision(state.n_decisions, Decision)
        assert (decision.outcome, decision.reasons) == ("rejected", (str(caught.value),))
        return decision

    @property
    def state(self):
        return Registry(self.registry).state


def command(*arguments):
    line = [sys.executable, "-m", "diabgpu", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def verdicts(decision):
    return {finding.name: finding.verdict for finding in (*decision.checks, *decision.gates)}
