"""Logs as people keep them: each reads as the clean one does, or says what is wrong."""

import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import jaxgt
from jaxgt.forecasting.logs import files, text
from jaxgt.forecasting.logs.log import Earlier, Log
from jaxgt.forecasting.logs.sources import ReadOptions
from tests.forecasting.faulty_logs import TIMES, clean_rows, variants
from tests.forecasting.test_reading import read, saved

FILES = variants(clean_rows())
CLEAN = FILES["clean.csv"]
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"])
VALUES, SECONDS = FRAME.to_numpy()[:, 1:].astype(float), 1709251200 + 3600 * np.arange(300)

PANEL = pd.read_csv(io.StringIO(FILES["panel.csv"]), parse_dates=["time"])


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook():
    with pd.ExcelWriter(file := io.BytesIO(), "openpyxl") as writer:
        pd.DataFrame({"about": ["Pump 7"]}).to_excel(writer, sheet_name="cover")
        FRAME.to_excel(writer, sheet_name="data", index=False, startrow=2)
    return file.getvalue()


FILES |= {
    "log.parquet": FRAME.to_parquet(index=False),
    "indexed.parquet": FRAME.set_index("time").to_parquet(),
    "log.xlsx": workbook(),
    "stacked.csv": PANEL.sort_values(["device", "time"]).to_csv(index=False),
    "log.zip": zipped(**{"clean.csv": CLEAN, "__MACOSX/._clean.csv": "x"}),
    "subtotal.csv": CLEAN.replace("2024-03-05 00", "Subtotal,1,2,3\n2024-03-05 00"),
    "cut.jsonl": FILES["log.jsonl"] + '{"time": "2024-',
    "late_degree.csv": CLEAN.encode()
    + b"#".ljust(1000, b"-").join([b"\n"] * 140)
    + "# 20 °C\n".encode("cp1252"),
}


def seen(data, tmp_path, target="temperature", **reading):
    """The values, the local times, and all that the user is told."""
    log, values, _ = read(
        FILES[data] if isinstance(data, str) else data, tmp_path, target, **reading
    )
    local = pd.concat(rows for _, rows in log.blocks())["local"].to_numpy()
    return values, local, " ".join(log.notes + log.warnings)


@pytest.mark.parametrize(
    ("name", "said"),
    {
        **dict.fromkeys(("time_in_parts.csv", "ros_time.csv", "unix_time.csv"), "^$"),
        **dict.fromkeys(("nul_bytes.csv", "log.jsonl", "log.parquet", "log.zip"), "^$"),
        "indexed.parquet": "^$",
        "log.xlsx": "^$",
        "cut.jsonl": "line 301, which is cut",
        "junk_tail.csv": "40, from line 302",
        "late_degree.csv": "141, from line 302",
        "totals_row.csv": "from line 302 on, as totals",
        "subtotal.csv": "1, from line 98",
        "footer.csv": "1, from line 302",
        "restart.csv": "2, from line 153",
        "units_row.csv": "start at line 3",
        "twin_names.csv": r"^Another 'sensor' is called 'sensor.1'\.$",
        "cp1251.csv": "Windows-1252; --encoding",
        "unit_suffix.csv": "Took '°C' off 'temperature'",
        "currency.csv": r"Took '\$' off 'cost'",
    }.items(),
)
def test_it_reads_as_clean(name, said, tmp_path):
    values, local, told = seen(name, tmp_path)
    np.testing.assert_array_equal(values, VALUES)
    np.testing.assert_array_equal(local, SECONDS)
    assert re.search(said, told)


def changed(row, column, value):
    values = VALUES.copy()
    values[row, column] = value
    return values


@pytest.mark.parametrize(
    ("name", "options", "expected", "said"),
    [
        ("bad_clock.csv", {}, VALUES, "^time is missing or garbled once, at line 202"),
        ("bad_clock_midway.csv", {}, VALUES, "^time is missing or garbled once, at line 152"),
        ("time_in_parts.csv", {"time": ["year", "month", "day", "hour"]}, VALUES, "^$"),
        ("sentinel_200.csv", {}, changed(np.s_[40::50], 0, -200), "line 42.*--missing -200$"),
        ("sentinel_9999.csv", {}, changed(np.s_[40::50], 1, -9999), "--missing -9999$"),
        ("sentinel_200.csv", {"missing": -200}, changed(np.s_[40::50], 0, np.nan), "^$"),
        ("cut_in_number.csv", {}, changed(-1, 2, 13), "301, has no ending and may be cut"),
        ("cut_in_row.csv", {}, VALUES[:-1], "may be cut, so it is skipped"),
        ("meter_dropout.csv", {"target": "meter"}, None, "reads 0, first at line 102"),
        ("late_sensor.csv", {}, VALUES[:, ::2], "mostly 'unavailable'.*--missing"),
        ("late_sensor.csv", {"missing": "unavailable"}, changed(np.s_[:160], 1, np.nan), "^$"),
        ("numeric_names.csv", {"target": 1}, VALUES, "^$"),
        ("numeric_names.csv", {"target": 1, "header": 1}, VALUES, "^$"),
        ("numeric_names.csv", {"target": 1, "header": 0}, np.r_[[[1, 2, 3]], VALUES], "No header"),
        ("no_header.csv", {"target": 1, "missing": "ERR"}, changed(0, 1, np.nan), "No header"),
        ("ragged.csv", {}, changed(150, np.s_[1:], np.nan), "line 152 .* too few cells"),
        ("cp1251.csv", {"target": "свет", "encoding": "cp1251"}, VALUES, "^$"),
        ("thousands.tsv", {"target": "light"}, None, "'1.224' is read as 1.224; --decimal"),
        ("thousands.tsv", {"target": "light", "decimal": ","}, VALUES[:, 1:], "^$"),
        ("stacked.csv", {}, None, "'device' may separate 2 series"),
        ("categorical.csv", {}, changed(np.s_[:], 2, VALUES[:, 2] == 0), "^$"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-4:] else "",
)
def test_it_reads_and_says_what_is_odd(name, options, expected, said, tmp_path):
    values, _, told = seen(name, tmp_path, **options)
    assert re.search(said, told)
    np.testing.assert_array_equal(values, values if expected is None else expected)


NPY = saved(np.save, VALUES)


@pytest.mark.parametrize(
    ("data", "target", "message"),
    [
        ("newest_first.csv", "temperature", "newest row first"),
        ("panel.csv", "temperature", "'device' separates 2 series; pass --series"),
        (PANEL.set_index(["time", "device"]), "temperature", "'device' separates 2 series"),
        ("long.csv", "value", "'sensor' separates 3 series"),
        ("cp1251.csv", "свет", "no target column .* --encoding changes that"),
        ("new_column.csv", "temperature", "the header changes at line 152"),
        ("new_order.csv", "temperature", "the header changes at line 152"),
        ("categorical.csv", "light", "'dark' is one of its categories"),
        (FILES["unit_suffix.csv"].replace("°C", "°F", 1).encode(), "temperature", "line 2.*°F"),
        (zipped(a=CLEAN, b=CLEAN), "temperature", "zip archive that holds 'a', 'b'"),
        (FILES["log.parquet"][:-50], "temperature", "damaged Parquet"),
        (b'[{"a": 1},\n{"a": 2}]\n', "a", "line 1: .* JSON Lines"),
        (gzip.compress(b"a,b\n" + (b"1,2" + b"," * 100_000 + b"\n") * 30), "a", "90,000 char"),
        (gzip.compress(b"a,b\n" + (b"1," + b"x" * 100_000 + b"\n") * 30), "a", "90,000 char"),
        (gzip.compress(b"\n" * 3_000_000), "a", "no row of numbers"),
        (NPY.replace(b"(300, 3), }      ", b"(300000000, 3), }"), 0, "is cut, damaged"),
        (NPY.replace(b"(300, 3), }", b"(300, 3,   "), 0, "is cut, damaged"),
        (NPY[:40], 0, "is cut, damaged"),
        (NPY[:-8], 0, "is cut, damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_refused_with_its_cause(data, target, message, tmp_path):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        seen(data, tmp_path, target)


def test_endless_blank_lines_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_MAX_SKIPPED", 1000)
    with pytest.raises(jaxgt.JaxgtError, match="lines after 301 are past the limit"):
        seen((CLEAN + "\n" * 1001).encode(), tmp_path)


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_another_librarys_frame_keeps_its_names(library, tmp_path):
    make = pa.table if library == "pyarrow" else pytest.importorskip(library).from_pandas
    np.testing.assert_array_equal(seen(make(FRAME), tmp_path)[0], VALUES)


def test_a_tuple_may_name_one_column():
    frame = pd.concat({"room": FRAME.set_index("time")}, axis=1)
    problem = jaxgt.RecordedLog(frame, ("room", "humidity"))
    assert problem.step(problem.params(), 0)[1][1].tolist() == VALUES[0, 1]


def test_chunks_may_end_anywhere_even_in_a_quoted_cell(tmp_path, monkeypatch):
    noted = FRAME.assign(note=[f'said "{n}"\nand left' * (n % 2) for n in range(300)])
    monkeypatch.setattr(files, "_CHUNK", 1000)
    np.testing.assert_array_equal(seen(noted.to_csv(index=False).encode(), tmp_path)[0], VALUES)


@pytest.mark.parametrize(
    ("times", "last", "x", "kept"),
    [
        (TIMES[100:], SECONDS[149], 49, 150),
        (TIMES[149:], SECONDS[149], 0, 150),
        (TIMES[:100], SECONDS[149], 99, 100),
        (np.repeat(TIMES[149:], 2), SECONDS[149], 0, 302),
        (range(200), 149, 149, 200),
        (range(100, 300), 149, 49, 150),
        (range(100, 300), 149, -1, 200),
    ],
    ids=["overlap", "one row", "older", "within a tick", "a new count", "a count", "a reboot"],
)
def test_rows_that_a_saved_agent_has_seen_are_skipped(times, last, x, kept):
    spacing = last, 1 if last < 1000 else 3600
    earlier = Earlier(["x"], {}, {"": spacing}, {"": np.array([x])}, None, last > 1000)
    log = Log(
        {"time": list(times), "x": np.arange(len(times))}, "x", ReadOptions(), earlier=earlier
    )
    ((values, _),) = log.blocks()
    assert values[:, 0].tolist() == list(range(len(times)))[-kept:]
    assert log.rows == kept


ROWS = [(when, f"{20 + n % 7 / 4}") for n, when in enumerate(TIMES[:60])]


@pytest.mark.parametrize(
    ("header", "line", "inputs"),
    [
        ("time,sensor,x", lambda n, t, x: f"{t},{506 + n * n % 9},{x}", ["sensor", "x"]),
        ("Date,Time,x", lambda n, t, x: f"{t:%F} 00:00:00,{t:%T},{x}", ["x"]),
        ("time,net,x", lambda n, t, x: f"{t},{'4G' if n % 9 else 'LTE'},{x}", ["net=LTE", "x"]),
        ("time§x", lambda n, t, x: f"{t}§{x}", ["x"]),
        ("% time x", lambda n, t, x: f"{t:%FT%T} {x}", ["x"]),
        ('{"a": 1}\ntime,x', lambda n, t, x: f"{t},{x} %RH", ["x"]),
        ("YY MM DD hh mm x", lambda n, t, x: f"{t:%y %m %d %H %M} {x}", ["x"]),
        ("year,month,day,hour,x", lambda n, t, x: f"{t:%Y,%m,%d},{100 * t.hour},{x}", ["x"]),
        (
            "year,mo,day,hr,min,max,x",
            lambda n, t, x: f"{t:%Y,%m,%d,%H},3,8,{x}",
            ["min", "max", "x"],
        ),
        (
            "ts,year,mo,day,x",
            lambda n, t, x: f"{SECONDS[n]},{t:%Y,%m,%d},{x}",
            ["year", "mo", "day", "x"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_log_that_only_looks_faulty_reads_whole(header, line, inputs, tmp_path):
    data = "\n".join([header, *(line(n, *row) for n, row in enumerate(ROWS)), ""])
    log, values, _ = read(data, tmp_path, "x", delimiter="§" if "§" in header else None)
    assert (log.inputs, log.warnings) == (inputs, [])
    assert values[:, -1].tolist() == [float(x) for _, x in ROWS]
    assert pd.concat(rows for _, rows in log.blocks())["local"].tolist() == SECONDS[:60].tolist()


@pytest.mark.parametrize(
    "data",
    [
        "note,x\n" + "a,1\nb c,\nd,2\n" * 9,
        "time,x\n" + "1,1\n,2\n,3\n" * 9,
        "x,y\n" + "1,2\nInfinity,\n3,4\n" * 9,
    ],
    ids=["a label first", "few times", "infinity"],
)
def test_a_row_with_little_in_it_is_still_a_row(data, tmp_path):
    assert read(data, tmp_path, "x")[0].rows == 27


def test_an_ordinary_log_is_not_taken_for_several_series(tmp_path):
    rng = np.random.default_rng(0)
    on = rng.random(300) < 0.5
    frame = FRAME.assign(temperature=20.0 * on + rng.normal(size=300), heater=on.astype(int))
    frame = frame.assign(hour=FRAME["time"].dt.hour, site=np.repeat(["a", "b", "c"], 100))
    log, values, _ = read(frame, tmp_path, "temperature")
    assert (log.warnings, log.inputs[-3:]) == ([], ["site=a", "site=b", "site=c"])
    np.testing.assert_array_equal(values[:, -3:], np.repeat(np.eye(3), 100, axis=0))
