"""The same table, saved in the ways that people save it."""

import gzip
import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest

from diabgpu.data import delimited, extract, sources
from diabgpu.data.cells import Cells
from diabgpu.data.load import load_cohort
from diabgpu.device import pick_device
from diabgpu.errors import InputError
from diabgpu.options import ReadOptions


def semicolons(text):
    return text.replace(",", ";")


def with_line(text, number, line):
    lines = text.splitlines()
    lines.insert(number - 1, line)
    return "\n".join(lines) + "\n"


SAVED = {
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "mixed line ends": lambda t: t.replace("\n", "\r", 7).replace("\n", "\r\n", 9),
    "no last line end": str.rstrip,
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16 tabs": lambda t: t.replace(",", "\t").encode("utf-16"),
    "bars": lambda t: t.replace(",", "|"),
    "decimal commas": lambda t: semicolons(t).replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', t),
    "all quoted": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t),
    "spaces and quotes": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t).replace(",", ", "),
    "spaces": lambda t: t.replace(",", " , "),
    "capitals": str.upper,
    "some initials": lambda t: t.replace("Female", "F", 20).replace("never", "Never ", 20),
    "titles": lambda t: "Clinic export, 2024\nPrinted:,today\n\n" + t,
    "comments": lambda t: "# a, b, c, d, e, f, g, h, i\n# j, k, l, m, n, o, p, q, r\n" + t,
    "header as a comment": lambda t: "# " + t,
    "ruled header": lambda t: with_line(t, 2, ",".join(["------"] * 9)),
    "arff": lambda t: (
        "% Clinic, 2024\n@relation clinic\n"
        + "".join(f"@ATTRIBUTE '{name}' {{a, b}}\n" for name in t.splitlines()[0].split(","))
        + "@data\n"
        + t.split("\n", 1)[1]
    ),
    "separator hint": lambda t: "sep=;\n" + semicolons(t),
    "group names": lambda t: "Patient,,History,,,Labs,,,\n" + t,
    "units": lambda t: with_line(t, 2, ",years,,,,kg/m2,%,mg/dL,0/1"),
    "blank lines": lambda t: with_line(with_line(t, 9, ""), 4, ",,,,,,,,") + "\n  \n",
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "trailing separator in rows": lambda t: t.replace("\n", ",\n").replace(",\n", "\n", 1),
    "totals": lambda t: t + "Total,15000,30,9,,8000.5,1700.2,35000,25\n",
    "footer": lambda t: t + "\n(300 rows affected)\n",
    "joined files": lambda t: with_line(t, 150, t.splitlines()[0]),
    "R row names": lambda t: "".join(
        f"{i}," * bool(i) + line for i, line in enumerate(t.splitlines(True))
    ),
    "pandas index": lambda t: "".join(
        f"{i or ''},{line}" for i, line in enumerate(t.splitlines(True))
    ),
    "labels as floats": lambda t: re.sub(r",(\d)\n", r",\1.0\n", t),
    "labels as words": lambda t: t.replace(",1\n", ",Yes\n").replace(",0\n", ",no\n"),
    "units in cells": lambda t: re.sub(r"(\d\.\d),(\d+),(\d)\n", r"\1 %,\2 mg/dL,\3\n", t),
}


@pytest.mark.parametrize("block_bytes", [1 << 24, 2000])
@pytest.mark.parametrize("way", SAVED)
def test_text_gives_the_clean_result(way, block_bytes, sample, load, content, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    assert content(load(SAVED[way](sample.write_csv()))) == content(load(sample))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["früher", "°c", "déjà"])
def test_accents_survive(encoding, word, sample, load):
    text = sample.write_csv().replace("former", word).replace("bmi", "bmi kg/m²")
    cohort = load(text.encode(encoding))
    assert word in cohort.table["smoking_history"].levels
    assert "bmi kg/m²" in cohort.schema.features


def test_containers_give_the_clean_result(sample, load, content, tmp_path, monkeypatch):
    import xlsxwriter

    monkeypatch.setattr(sources, "_slices", lambda n, _: (range(i, i + 100) for i in (0, 100, 200)))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("export/data.csv", sample.write_csv())
        zipped.writestr("export/codes.csv", "code,meaning\n1,yes\n")
        zipped.writestr("export/readme.txt", "Ask the data office about this export")
    sample.write_parquet(tmp_path / "t.parquet")
    sample.cast({"bmi": pl.Float32, "hypertension": pl.Boolean, "gender": pl.Categorical}).cast(
        {"HbA1c_level": pl.Decimal(5, 1)}
    ).write_parquet(tmp_path / "typed.parquet")
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sample.write_excel(book, "Patients", position="B3")
        book.get_worksheet_by_name("Patients").write("A1", "Screening clinic")
        sample.head(200).write_excel(book, "Pilot")
    pandas = sample.to_pandas()
    loaded = [
        load(gzip.compress(sample.write_csv().encode()), "t.CSV.gz"),
        load(archive.getvalue(), "t.zip"),
        *(load(tmp_path / name) for name in ("t.parquet", "typed.parquet", "t.xlsx")),
        *map(load, (sample.lazy(), pandas, pandas.convert_dtypes(), pandas.astype(object))),
    ]
    assert [content(cohort) == content(load(sample)) for cohort in loaded] == [True] * len(loaded)
    assert len(load(tmp_path / "t.xlsx", sheet="pilot").labels) == 200
    with pytest.raises(InputError, match=r"no sheet 'x'.*'Patients', 'Pilot'"):
        load(tmp_path / "t.xlsx", sheet="x")


def test_a_first_patient_without_numbers_is_not_a_row_of_units(sample, load):
    row = f"{sample['gender'][0]},refused,no,no,never,declined,haemolysed,clotted,no"
    assert len(load(with_line(sample.write_csv(), 2, row)).labels) == len(sample) + 1


def test_pandas_types(sample, load, values, tmp_path):
    import pandas as pd

    frame = sample.to_pandas()
    frame["stay"] = pd.to_timedelta(frame["age"], unit="D")
    frame["month"] = pd.PeriodIndex(["2024-01", "2024-02"] * 150, freq="M")
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet"):
        assert values(load(source).table["stay"]) == pytest.approx(sample["age"].to_list())


def test_parts_are_bound_by_name_and_read_in_order(sample, load, content, tmp_path):
    (folder := tmp_path / "parts [new]").mkdir()
    (folder / "_SUCCESS").touch()
    sample[:150].write_csv(folder / "part1.csv")
    sample[150:220, ::-1].rename(str.upper).write_csv(folder / "part2.csv", separator=";")
    sample[220:].write_parquet(folder / "part10.parquet")
    assert content(load(folder)) == content(load(sample))
    assert len(load(tmp_path / "*" / "*.csv").labels) == 220
    sample.drop("bmi").head(9).write_csv(folder / "part3.csv")
    with pytest.raises(InputError, match=r"part3\.csv lacks 'bmi'"):
        load(folder)


def test_partition_folders_are_columns(sample, load, tmp_path):
    sample.write_parquet(tmp_path / "set", partition_by="diabetes")
    assert load(tmp_path / "set").labels.sum() == sample["diabetes"].sum()


def test_every_row_is_used_or_set_aside_with_line_and_cause(sample, load, content):
    text = sample.write_csv()
    for number, line in {
        5: "Male,50,0,0",
        9: 'Male,50,0,0,"never,25.0,5.5,100,0',
        12: "Male,50,0,0,never,25,0,5.5,100,0",
        20: "Male,50,0,0,never,25.0,5.5,100,",
        30: 'Male,50,0,0,never",25.0,5.5,100',
    }.items():
        text = with_line(text, number, line)
    cohort = load(text)
    assert content(cohort) == content(load(sample))
    assert (cohort.account.rows_read, cohort.account.rows_used) == (305, 300)
    assert {entry.cause: entry.first_lines for entry in cohort.account.set_aside} == {
        "fewer cells than the header": ("line 5", "line 30"),
        "a quote that is never closed": ("line 9",),
        "more cells than the header": ("line 12",),
        "no label in 'diabetes'": ("line 20",),
    }


@pytest.mark.parametrize("block_bytes", [1 << 24, 500])
def test_notes_may_hold_quotes_and_line_breaks(block_bytes, sample, load, content, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    notes = pl.Series("notes", [f"5'{i}\" tall,\nseen; again" for i in range(len(sample))])
    cohort = load(sample.with_columns(notes).write_csv())
    assert content(cohort) == content(load(sample))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: "", "is empty"),
        (lambda t: t.splitlines()[0], "no rows"),
        (lambda t: t.split("\n", 1)[1], "has no header"),
        (lambda t: "Male,43,never,no\nFemale,50,former,yes\n" * 50, "has no header"),
        (lambda t: t.replace("bmi", "age"), "repeats the column name 'age'"),
        (lambda t: t.replace(",0\n", "\n", 60), "60 of 300 rows are malformed.*line 2"),
        (lambda t: t.replace(",", " "), "does not look like a table"),
        (lambda t: b"PAR1" + t.encode(), "cannot be read"),
        (lambda t: ",".join(f"c{i}" for i in range(5001)), "the limit is 5,000"),
    ],
)
def test_what_cannot_be_read_is_named(change, message, sample, load):
    with pytest.raises(InputError, match=message):
        load(change(sample.write_csv()))


def test_a_cut_archive_is_refused(sample, load):
    with pytest.raises(InputError, match="cannot be read"):
        load(gzip.compress(sample.write_csv().encode())[:-200], "t.csv.gz")


def test_a_table_that_would_outgrow_memory_is_refused_at_its_first_batch(sample, load, monkeypatch):
    monkeypatch.setattr(extract, "WORKING_COPIES", 10**9)
    with pytest.raises(InputError, match="GB is free"):
        load(sample)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.integers(-300, 90, n),
        lambda rng, n: rng.integers(1000, 1200, n).astype(np.uint16),
        lambda rng, n: rng.integers(-128, 128, n).astype(np.int8),
        lambda rng, n: rng.integers(0, 2**62, n),
        lambda rng, n: rng.normal(20, 5, n).round(2),
        lambda rng, n: rng.normal(20, 5, n).round(1).astype(np.float32),
        lambda rng, n: np.append(rng.integers(0, 90, n - 1), 0.123456),
        lambda rng, n: rng.choice([np.inf, 1 / 3, -2.0], n),
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.integers(0, 300, n).astype(str),
    ],
)
@pytest.mark.parametrize("with_nulls", [False, True])
def test_coding_loses_nothing(draw, with_nulls):
    series = pl.Series(draw(np.random.default_rng(0), 140_000))
    series = series.scatter([3, 99_000], None) if with_nulls else series
    cells = Cells.concat([Cells.of(series[:70_000]), Cells.of(series[70_000:])])
    assert cells.typed().equals(series, check_dtypes=True)


@pytest.mark.parametrize(
    ("name", "options", "rows", "cases"),
    [
        ("ehr100k.csv", {}, 100_000, 8_500),
        ("pima.csv", {}, 768, 268),
        ("diahealth.csv", {}, 5_437, 344),
        ("sylhet.csv", {}, 520, 320),
        ("as-saved/vanderbilt_decimal_comma.csv", {}, 390, 60),
        ("as-saved/vanderbilt_Diabetes_Classification.xlsx", {}, 390, 60),
        ("as-saved/brfss2015_012.csv.zip", {"positive": "2"}, 253_680, 35_346),
        (
            "as-saved/uci130_dataset_diabetes.zip",
            {"target": "readmitted", "positive": "<30"},
            101_766,
            11_357,
        ),
    ],
)
def test_public_tables_give_their_counts(name, options, rows, cases, public_data, load):
    cohort = load(public_data / name, **options)
    assert (cohort.account.rows_read, len(cohort.table), cohort.labels.sum()) == (rows, rows, cases)


@pytest.mark.gpu
def test_cudf_reads_as_polars_does(sample, content, tmp_path):
    if (device := pick_device()).kind != "gpu":
        pytest.skip(device.reason)
    import cudf

    sample.write_csv(tmp_path / "t.csv")
    sample.write_parquet(tmp_path / "t.parquet")
    expected = content(load_cohort(sample, ReadOptions()))
    for source in (
        tmp_path / "t.csv",
        tmp_path / "t.parquet",
        cudf.from_pandas(sample.to_pandas()),
    ):
        assert content(load_cohort(source, ReadOptions(), device=device)) == expected
