"""Real `diabgpu train` runs on a small cohort, and what must not differ between them."""

import json
import sys

from diabgpu.data.load import load_cohort
from diabgpu.options import ReadOptions
from diabgpu.store.model import load_model
from diabgpu.store.run import workspace_of

DIABGPU = (sys.executable, "-m", "diabgpu")
RECIPE = """
validation.repeats = 2
[candidates.enriched]
enrich = {}
[candidates.xgboost.classify]
model = "xgboost"
keep = 1
grid = { max_depth = [2, 3], trees = [10, 20], subsample = 0.8 }
"""


def arguments(cohort, out):
    recipe = cohort.with_name("recipe.toml")
    return [
        "train",
        *map(str, (cohort, "--recipe", recipe, "--out", out)),
        "--device=cpu",
        "--no-report",
    ]


def finished_tasks(out):
    return len(list(workspace_of(out).glob("results-*/*")))


def numbers(cohort, out):
    """Return all of metrics.json but its times and places, and the saved model's every risk."""
    ignored = ("seconds", "fit_seconds", "device_reason", "created")
    metrics = json.loads(
        (out / "metrics.json").read_text(),
        object_hook=lambda found: {key: found[key] for key in found if key not in ignored},
    )
    return metrics, load_model(out).score(load_cohort(cohort, ReadOptions()).table).risk.tolist()
