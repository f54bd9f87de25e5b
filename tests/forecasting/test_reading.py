"""One log, saved in many ways, reads the same; what cannot be read says where."""

import bz2
import datetime
import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

import jaxgt
from jaxgt.forecasting.logs import table
from jaxgt.forecasting.logs.log import Log
from jaxgt.forecasting.logs.sources import ReadOptions

NAMES = ["Temp °C", "flow", "door"]
START = datetime.datetime(2024, 3, 11, 22)
TIMES = [START + datetime.timedelta(hours=7 * row) for row in range(12)]
VALUES = np.array([[row / 4 - 1.25, 1000.5 + 300 * row, row % 2] for row in range(12)])


def text(delimiter=",", mark=".", time="%Y-%m-%d %H:%M:%S", names=("date", *NAMES), end="\n"):
    rows = [
        [when.strftime(time), *(f"{value:g}".replace(".", mark) for value in values)]
        for when, values in zip(TIMES, VALUES, strict=True)
    ]
    return "".join(delimiter.join(row) + end for row in [names, *rows])


def each_line(clean, change):
    return "".join(change(n, line) + "\n" for n, line in enumerate(clean.splitlines()))


def read(data, tmp_path, target="FLOW", **reading):
    if isinstance(data, str | bytes):
        (tmp_path / "log").write_bytes(data.encode() if isinstance(data, str) else data)
        data = tmp_path / "log"
    log = Log(data, target, ReadOptions.of(reading))
    values, rows = zip(*log.blocks(), strict=True)
    return log, np.concatenate(values), pd.concat(rows)["text"].tolist()


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


CLEAN, SPLIT = text(), ("Date", "Time", *NAMES)
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": text(";", ","),
    "tabs": text("\t", ","),
    "spaces": text("   ", names=("date", '"Temp °C"', "flow", "door")),
    "quoted decimal commas": each_line(text('","', ","), lambda _, line: f'"{line}" '),
    "BOM and CRLF": text(end="\r\n").encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "Pump 7, 2024\nExported;11/03/2024\n\n" + CLEAN,
    "units": CLEAN.replace("door\n", "door\n,°C,l/s,-\n"),
    "dashes for units": CLEAN.replace("door\n", "door\n,-,-,-\n"),
    "empty rows and columns": text(end=",,\n,,,,,\n\n"),
    "two files joined": CLEAN.replace("2024-03-13 02", "date,Temp °C,flow,door\n2024-03-13 02"),
    "R's write.table": each_line(CLEAN, lambda n, line: f'"{n}",{line}' if n else line),
    "R's write.csv": each_line(CLEAN, lambda n, line: f'"{n or ""}",{line}'),
    "truth values": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n"),
    "day first": text(time="%d/%m/%Y %H:%M"),
    "month first": text(time="%m/%d/%y %I:%M %p"),
    "month names": text(time="%d-%b-%Y %H:%M"),
    "long dates": text(";", time="%A, %B %d, %Y %H:%M:%S"),
    "compact dates": text(time="%Y%m%dT%H%M%S"),
    "split dates": text(time="%d.%m.%Y,%H:%M", names=SPLIT),
    "split dates with dots": text(";", ",", "%d/%m/%Y;%H.%M.%S", SPLIT),
    "a clock without colons": text(time="%Y%m%d,%H%M", names=SPLIT),
    "a clock with dashes": text(time="%Y-%m-%d_%H-%M-%S"),
    "AM and PM apart": text(time="%m/%d/%Y,%I:%M,%p", names=("Date", "Time", "half", *NAMES)),
    "aligned names with spaces": text("   "),
    "a label like a date": each_line(CLEAN, lambda n, line: f"{'MAR01' if n else 'id'},{line}"),
    "labels like comments": each_line(CLEAN, lambda n, line: f"{'#a' if n > 8 else 'b'}{n},{line}"),
    "grouped thousands": re.sub(r"(\d)(\d{3},5)", r"\1 \2", text(";", ",")),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "an index of text": pd.DataFrame(VALUES, list(map(str, TIMES)), NAMES),
    "a DataFrame": pd.DataFrame(VALUES, pd.DatetimeIndex(TIMES), NAMES),
    "npz": saved(
        np.savez, time=np.array(TIMES, "M8[s]"), **dict(zip(NAMES, VALUES.T, strict=True))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, tmp_path):
    log, values, times = read(FORMS[form], tmp_path)
    assert (log.inputs, log.targets, log.warnings) == (NAMES, ["flow"], [])
    np.testing.assert_array_equal(values, VALUES)
    assert times == list(map(str, TIMES))


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        saved(np.save, VALUES),
        saved(np.save, np.asfortranarray(VALUES, ">f4")),
        saved(np.savez_compressed, VALUES),
        saved(np.savetxt, VALUES),
    ],
    ids=["array", "npy", "npy by column", "npz", "savetxt"],
)
def test_columns_without_names_are_numbered(data, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 20)
    log, values, times = read(data, tmp_path, target=1)
    assert (log.inputs, times) == (["0", "1", "2"], list(map(str, range(12))))
    np.testing.assert_array_equal(values, VALUES)


def test_an_archive_may_name_its_columns(tmp_path):
    log, values, _ = read(saved(np.savez, data=VALUES, columns=NAMES, rate=50), tmp_path)
    assert (log.inputs, log.notes) == (NAMES, ["Left out the single value 'rate'."])
    np.testing.assert_array_equal(values, VALUES)


def test_missing_values_are_counted_and_text_is_left_out(tmp_path):
    data = "a,b,site,spare\n1,NA,x,\n,2,y,\n-999.0,3,x,\n4,err,y,\n"
    log, values, _ = read(data, tmp_path, "a", missing=["-999", "err"])
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 2], [np.nan, 3], [4, np.nan]])
    assert (log.missing, log.left_out) == ({"a": 2, "b": 2}, {"site": "text", "spare": "empty"})


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": [np.nan, 1, np.nan, 3]}).to_csv(index=False).replace('""', "NA", 1),
        "a,b\nerr,err\n1,1\n-999,1\n3,1\n",
        "a;b\nerr;1\n1;1,5\n-999,900;1\n3;1\n",
        {"a": np.ma.masked_equal([7, 1, 7, 3], 7)},
        [{"b": 1}, {"a": 1}, {"b": 1}, {"a": 3}],
        {"a": np.array([-999.9, 1, np.inf, 3], np.float32)},
    ],
    ids=["one column", "sentinels first", "a sentinel with a comma", "masked", "records", "f32"],
)
def test_a_missing_value_keeps_its_row(data, tmp_path):
    log, values, _ = read(data, tmp_path, "a", missing=["err", -999, "-999,900"])
    np.testing.assert_array_equal(values[:, log.inputs.index("a")], [np.nan, 1, np.nan, 3])


def test_uneven_time_is_warned_of(tmp_path):
    lines = CLEAN.splitlines(keepends=True)
    log, _, _ = read("".join(lines[:6] + lines[8:] + lines[1:2]), tmp_path)
    assert [warning.partition(";")[0] for warning in log.warnings] == [
        "time runs backwards once, at line 12",
        "time has a gap once, at line 7",
    ]


@pytest.mark.parametrize(
    "times",
    [
        ["23:00", "23:30", "00:00", "00:30"],
        [f"31 Mar 2024 {clock}" for clock in ("01:00+0100", "01:30+0100", "03:00+0200", "01:30Z")],
    ],
    ids=["midnight", "summer time"],
)
def test_a_clock_that_jumps_may_still_run_evenly(times, tmp_path):
    log, _, _ = read({"time": times, "flow": [1, 2, 3, 4]}, tmp_path)
    assert (log.warnings, log.spacings[""][1]) == ([], 1800)


def test_the_calendar_goes_by_the_local_clock(tmp_path):
    times = ["1970-01-02T01:00+01:00", "1970-01-02T03:00+02:00", "1970-01-02T02:00Z"]
    log, _, _ = read({"time": times, "flow": [1, 2, 3]}, tmp_path)
    assert (next(log.blocks())[1]["local"] / 3600).tolist() == [25, 27, 26]
    assert (log.warnings, log.spacings[""]) == ([], (26 * 3600, 3600))


def test_dates_that_run_evenly_in_either_order_are_copied(tmp_path):
    dates = ["01/02/2024", "02/02/2024", "03/02/2024"]
    log, _, times = read({"date": dates, "flow": [1, 2, 3]}, tmp_path)
    assert times == dates
    assert "day first or month first" in log.warnings[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.replace("1600.5", "16OO.5"), r"line 4, column 3 \('flow'\): '16OO.5' is not a n"),
        (CLEAN.replace("1600.5", "1600,5"), "line 4, column 5: .* 5 cells .* decimal commas"),
        (CLEAN.replace("1600.5", '"1600.5'), "line 4: a quote"),
        (CLEAN.replace("\n2", ",7\n2").replace("door,7", "door")[:-1] + ",7", "line 2, column 5"),
        ("t,flow\n1,20,55\n2,21,56\n3,22,57\n", "line 2, column 3: the row has 3 cells"),
        ('flow\tnote\n1\t"\n2\tx\n3\t"\n4\tx\n5\tx\n', "line 2: a quote"),
        ("a;flow\n1;995\n2;1.005\n", "line 3, column 2 .* decimals or thousands"),
        (CLEAN.replace("1600.5", "1e30"), "line 4, column 3 .* over 10¹⁵"),
        ('a,flow\n1,"1,500"\n2,"2,250"\n', "line 2, column 2 .* decimals or thousands"),
        (CLEAN.replace("door", "Flow"), "column 3 .* and column 4 .* both match 'FLOW'"),
        (CLEAN.replace("flow", "FLOWS"), "no target column 'FLOW'; did you mean 'FLOWS'"),
        ("flow\n", "no row of numbers"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated or damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "no row of numbers"),
        (saved(np.save, np.array([{}])), "pickled"),
        (saved(np.savez, flow=np.ones(3), b=np.ones(4)), r"'flow' \(3,\), 'b' \(4,\)"),
        (("1," * 501 + "\n") * 3, "501 columns, and the limit is 500"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_unusable_file_names_the_cause(data, message, tmp_path):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        read(data, tmp_path)
