"""A clean log of 300 hourly rows, and variants that each show one kind of fault."""

import datetime
import json

import numpy as np

HEADER = ["time", "temperature", "humidity", "light"]
PARTS = ["year", "month", "day", "hour"]
TIMES = [datetime.datetime(2024, 3, 1) + datetime.timedelta(hours=hour) for hour in range(300)]


def clean_rows():
    noise = np.random.default_rng(0).normal(size=(3, len(TIMES)))
    phase = 2 * np.pi * (np.arange(len(TIMES)) - 6) / 24
    sun = np.sin(phase)
    temperature = 18 + 4 * np.sin(phase - 0.5) + 0.2 * noise[0]
    humidity = 55 - 10 * sun + noise[1]
    light = np.maximum(sun, 0) * (1400 + 50 * noise[2])
    columns = zip(TIMES, temperature, humidity, light, strict=True)
    return [[str(t), f"{a:.2f}", f"{b:.0f}", f"{c:.0f}"] for t, a, b, c in columns]


def text(rows, header=HEADER, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [header, *rows] if row)


def edited(rows, column, cell, where=range(300)):
    """With `cell` in that column of those rows; a {} in it stands for the old value."""
    return [
        [cell.format(old) if c == column and r in where else old for c, old in enumerate(row)]
        for r, row in enumerate(rows)
    ]


def timed(rows, names, cells):
    """With other time columns, which `cells` makes from a datetime."""
    rows = [[*map(str, cells(time)), *row[1:]] for time, row in zip(TIMES, rows, strict=True)]
    return text(rows, [*names, *HEADER[1:]])


def unix(time):
    return int(time.replace(tzinfo=datetime.UTC).timestamp())


def two_devices(rows):
    """The second is 14 degrees colder, and reports half an hour after the first."""
    for time, temperature, *rest in rows:
        yield [time, temperature, *rest, "1"]
        yield [time.replace(":00:00", ":30:00"), f"{float(temperature) - 14:.2f}", *rest, "2"]


def variants(rows):
    clean, early, late = text(rows), rows[:150], rows[150:]
    long = [[row[0], HEADER[c], row[c]] for row in rows for c in (1, 2, 3)]
    padded = text([[*row, ""] for row in rows], [*HEADER, ",,,,,"], ";")
    totals = 52000 + np.cumsum([int(row[3]) for row in rows]) / 1000
    meter = [[*row[:3], f"{total:.2f}"] for row, total in zip(rows, totals, strict=True)]
    sums = [f"{sum(float(row[c]) for row in rows):.2f}" for c in (1, 2, 3)]
    grouped = [[t, b, f"{int(c):,}".replace(",", ".")] for t, _, b, c in rows]
    swapped = [[t, b, a, c] for t, a, b, c in [HEADER, *late]]
    records = [dict(zip(HEADER, [row[0], *map(float, row[1:])], strict=True)) for row in rows]
    return {
        "clean.csv": clean,
        # Time
        "time_in_parts.csv": timed(rows, PARTS, lambda time: time.timetuple()[:4]),
        "newest_first.csv": text(rows[::-1]),
        "ros_time.csv": timed(rows, ["%time"], lambda time: [unix(time) * 10**9]),
        "unix_time.csv": timed(rows, ["created_at"], lambda time: [unix(time)]),
        "first_half.csv": text(early),
        "overlap.csv": text(rows[100:]),
        "bad_clock.csv": text(edited(rows, 0, "2024-03-?? ??:00:00", [200])),
        "bad_clock_midway.csv": text(edited(rows, 0, "2024-03-?? ??:00:00", [150])),
        # Several series
        "panel.csv": text(two_devices(rows), [*HEADER, "device"]),
        "long.csv": text(long, ["time", "sensor", "value"]),
        # Values
        "sentinel_200.csv": text(edited(rows, 1, "-200", range(40, 300, 50))),
        "sentinel_9999.csv": text(edited(rows, 2, "-9999", range(40, 300, 50))),
        "held_target.csv": text(edited(rows, 1, "", range(150, 300))),
        "cut_in_number.csv": clean[:-3],
        "cut_in_row.csv": clean[:-9],
        "junk_tail.csv": padded + ";;;;,,,,,\n" * 40,
        "totals_row.csv": text([*rows, ["", *sums]]),
        "meter_dropout.csv": text(edited(meter, 3, "0", [100]), [*HEADER[:3], "meter"]),
        "late_sensor.csv": text(edited(rows, 2, "unavailable", range(160))),
        # Impossible predictions
        "warm_start.csv": text(edited(rows, 1, "24.00", [0])),
        "goes_dark.csv": text(edited(rows, 3, "0", range(150, 300))),
        # Header and layout
        "units_row.csv": text([["UTC", "degC", "1", "lux"], *rows]),
        "numeric_names.csv": text([row[1:] for row in rows], ["1", "2", "3"]),
        "no_header.csv": text(edited(rows, 2, "ERR", [0]), header=None),
        "footer.csv": clean + "End of export: 300 records\n",
        "nul_bytes.csv": text(early) + "\0" * 64 + text(late, header=None),
        "ragged.csv": text([*early, late[0][:2], *late[1:]]),
        "twin_names.csv": text(rows, [*HEADER[:2], "sensor", "sensor"]),
        "cp1251.csv": text(rows, [*HEADER[:2], "влажность", "свет"]).encode("cp1251"),
        "thousands.tsv": text(grouped, ["time", "humidity", "light"], "\t"),
        "restart.csv": "".join("Logger started\n" + text(part) for part in (early, late)),
        "new_column.csv": text(early) + text([[*row, "3.3"] for row in late], [*HEADER, "volts"]),
        "new_order.csv": text(early) + text(swapped, header=None),
        # Formats
        "log.jsonl": "".join(json.dumps(record) + "\n" for record in records),
        "unit_suffix.csv": text(edited(rows, 1, "{} °C")),
        "currency.csv": text(edited(rows, 3, "${}"), [*HEADER[:3], "cost"]),
        "categorical.csv": text([[*r[:3], "dark" if r[3] == "0" else "bright"] for r in rows]),
    }
