"""A synthetic cohort with the columns of the EHR table and a known, non-linear risk."""

from collections.abc import Iterator

import numpy as np
import polars as pl

BATCH_ROWS = 1 << 18
GENDERS = ("Female", "Male")
SMOKING = ("No Info", "never", "former", "current", "not current", "ever")
SMOKING_SHARES = (0.36, 0.35, 0.09, 0.09, 0.07, 0.04)
SMOKING_EFFECT = (0.0, 0.0, 0.25, 0.45, 0.15, 0.25)
FIRST_DAY = np.datetime64("2018-01-01")


def true_risk(frame: pl.DataFrame) -> np.ndarray:
    """Return the probability with which each row's label was drawn.

    Risk climbs in a step at the diagnostic levels of HbA1c and glucose, levels off with age, is
    U-shaped in BMI, and has one interaction, so a linear model cannot reach it.
    """

    def step(name: str, middle: float, width: float) -> pl.Expr:
        return 1 / (1 + ((middle - pl.col(name)) / width).exp())

    smoking = pl.col("smoking_history").cast(pl.Enum(SMOKING)).to_physical()
    log_odds = (
        -6.32
        + 1.6 * step("HbA1c_level", 5.7, 0.08)
        + 3.8 * step("HbA1c_level", 6.55, 0.1)
        + 1.2 * step("blood_glucose_level", 126, 4)
        + 3.2 * step("blood_glucose_level", 200, 6)
        + 2.0 * step("age", 45, 7)
        + 1.5 * step("bmi", 32, 2)
        + 1.2 * (1 - step("bmi", 18.5, 1))
        + pl.col("hypertension") * (0.4 + 0.6 * step("bmi", 30, 2))
        + 0.6 * pl.col("heart_disease")
        + 0.25 * (pl.col("gender") == "Male")
        + pl.lit(pl.Series(SMOKING_EFFECT)).gather(smoking)
    )
    return frame.select(1 / (1 + (-log_odds).exp())).to_series().to_numpy()


def synth_batches(
    n_rows: int, seed: int = 0, *, ids: bool = False, dates: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield the cohort in batches. `ids` adds `patient_id` and repeat visits; `dates` a date."""
    for start in range(0, n_rows, BATCH_ROWS):
        rng = np.random.default_rng([seed, start])
        yield _batch(rng, start, min(BATCH_ROWS, n_rows - start), ids, dates)


def synth_frame(
    n_rows: int, seed: int = 0, *, ids: bool = False, dates: bool = False
) -> pl.DataFrame:
    """Return the rows of `synth_batches` as one frame."""
    return pl.concat(synth_batches(n_rows, seed, ids=ids, dates=dates))


def _batch(rng: np.random.Generator, start: int, n: int, ids: bool, dates: bool) -> pl.DataFrame:
    row = np.arange(n)
    first_visit = np.maximum.accumulate(np.where(rng.random(n) < 0.6, row, 0)) if ids else row

    def lasting(draws: np.ndarray) -> np.ndarray:
        return draws[first_visit]

    def varying() -> np.ndarray:
        """Draw standard normals that a patient's visits mostly share."""
        draws = rng.standard_normal(n)
        return 0.8**0.5 * lasting(draws) + 0.2**0.5 * rng.standard_normal(n) if ids else draws

    gaps = np.cumsum(rng.integers(30, 240, n))
    days_on = gaps - lasting(gaps)
    age = np.floor(lasting(18 + 68 * rng.beta(1.5, 1.8, n)) + days_on / 365)
    bmi = np.exp(3.2 + 0.002 * age + 0.2 * varying()).clip(13, 80)
    # A minority with poor glucose control gives both labs a second mode and a long tail.
    raised = lasting(rng.random(n)) < 0.02 + 0.001 * (age - 18) + 0.004 * (bmi - 27).clip(0)
    control = varying()
    hba1c = np.where(raised, 7.1 * np.exp(0.15 * control), 5.25 + 0.003 * age + 0.42 * control)
    glucose = np.exp(4.68 + 0.14 * (hba1c - 5.4).clip(max=5) + 0.2 * varying())
    smoking = np.searchsorted(np.cumsum(SMOKING_SHARES[:-1]), lasting(rng.random(n)))
    frame = pl.DataFrame(
        {
            "gender": pl.Series(GENDERS).gather(lasting(rng.random(n) < 0.42).astype(np.uint32)),
            "age": age.astype(np.int32),
            "hypertension": (lasting(rng.random(n)) < age * bmi / 14_000).astype(np.int8),
            "heart_disease": (lasting(rng.random(n)) < (age / 200) ** 2.4).astype(np.int8),
            "smoking_history": pl.Series(SMOKING).gather(smoking),
            "bmi": bmi.round(2),
            "HbA1c_level": hba1c.clip(3.5, 15).round(1),
            "blood_glucose_level": glucose.clip(45, 600).round().astype(np.int32),
        }
    )
    frame = frame.with_columns(diabetes=(lasting(rng.random(n)) < true_risk(frame)).astype(np.int8))
    if dates:
        visits = FIRST_DAY + (lasting(rng.integers(0, 6 * 365, n)) + days_on).astype("m8[D]")
        frame.insert_column(0, pl.Series("visit_date", visits))
    if ids:
        numbers = pl.Series(start + first_visit + 1).cast(pl.String).str.zfill(9)
        frame.insert_column(0, ("P" + numbers).alias("patient_id"))
    return frame
