"""Run benchmarks by name."""

import argparse
from importlib import import_module
from pathlib import Path

BENCHMARKS = {
    "protocol": "the enrichment protocol against scikit-learn + KDEpy + glum",
    "untuned": "the same on wide, gappy, full-precision and other public tables",
    "stages": "mixtures, KDE, the logistic grid and the XGBoost search, each against its peer",
    "selectors": "each selector and the SMOTE-XGBoost search against its usual form",
    "papers": "the five papers over many splits, and the orders of steps that leak",
    "automl": "the default recipe against FLAML and EBM",
    "scaling": "time and memory by rows, columns, workers and device",
    "nightly": "an ordinary night of retraining against a full train",
    "interfaces": "every verb, recipe and estimator, by command and from Python",
    "reading": "reading and splitting against a bare Polars read",
    "scoring": "predict against a bare Polars read and write",
    "report": "the seconds and megabytes that the report adds",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="\n".join(f"{name:12} {about}" for name, about in BENCHMARKS.items()),
    )
    parser.add_argument("names", nargs="+", choices=[*BENCHMARKS, "all"], metavar="NAME|all")
    parser.add_argument("--size", choices=["quick", "full"], default="quick")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"))
    arguments = parser.parse_args()
    for name in BENCHMARKS if "all" in arguments.names else arguments.names:
        import_module(f"bench.{name}").main(arguments.size, arguments.out)
