"""Tables of what the select and cluster stages found. A fit that candidates share is given once."""

from collections.abc import Iterator

from diabgpu.analysis.describe import Row
from diabgpu.records import digest
from diabgpu.validation.results import CandidateResult


def selectors(results: dict[str, CandidateResult]) -> Iterator[Row]:
    """Give each column's score and how often it was chosen, best first."""
    for name in _first_of_each(results, "selection"):
        found = results[name].selection
        assert found
        for place in (-found.scores).argsort(kind="stable"):
            column = found.columns[place]
            yield {
                "candidate": name,
                "method": found.method,
                "measure": found.measure,
                "agreement": found.agreement,
                "column": column,
                "score": found.scores[place],
                "chosen_in_runs": found.frequency[place],
                "kept_in_folds": results[name].kept_in_cv.get(column, 0.0),
                "mean_abs_shap": found.shap[place],
                "kept": column in found.kept,
            }


def clusters(results: dict[str, CandidateResult]) -> Iterator[Row]:
    """Give the elbow and silhouette curves."""
    for name in _first_of_each(results, "clustering"):
        found = results[name].clustering
        assert found
        for size, inertia, silhouette in zip(
            found.sizes, found.inertia, found.silhouette, strict=True
        ):
            yield {
                "candidate": name,
                "clusters": size,
                "inertia": inertia,
                "silhouette": silhouette,
                "elbow": found.elbow,
                "chosen": len(found.centres),
            }


def _first_of_each(results: dict[str, CandidateResult], field: str) -> list[str]:
    first: dict[str, str] = {}
    for name, result in results.items():
        if fitted := getattr(result, field):
            first.setdefault(digest(fitted), name)
    return list(first.values())
