"""Noticing that a log mixes several series, such as those of two devices."""

import re
from collections.abc import Iterable

import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs.table import Block, Cells, Table, casefold, quoted

MAX_SERIES = 250
_NAME = re.compile(
    r"(.*[ _])?(id|device|sensor|station|node|site|series|channel|host|name|tag|variable|metric"
    r"|parameter|field|key)(.?id)?"
)


def check_one_series(
    table: Table, block: Block, candidates: Iterable[int], target: Cells, time: Cells | None
) -> None:
    """Refuses a log in which a column plainly tells series apart, and warns if one may."""
    faults = 0 if time is None else (time.diff() <= 0).sum()
    for index in candidates:
        cells, is_named = block[index], _NAME.fullmatch(casefold(table.names[index]))
        is_label = (
            is_named
            or faults > len(cells) / 4
            or pd.to_numeric(cells[:100], errors="coerce").isna().all()
        )
        if not is_label or not 1 < (count := cells.nunique()) <= len(cells) / 4:
            continue
        # Either they share one span of time, in which each runs forwards, or they take turns.
        shared = False
        if (
            time is not None
            and faults
            and ((own := time.groupby(cells)).diff() <= 0).sum() <= faults / 10
        ):
            shared = (own.max() - own.min()).median() > (time.max() - time.min()) / 2
        in_turn = (cells == cells.shift(count)).mean() > (cells == cells.shift()).mean() + 0.5
        differ = target.groupby(cells).diff().abs().mean() < target.diff().abs().mean() / 2
        name = quoted(table.names[index])
        remedy = f"pass --series {name} to learn each by itself, or else --ignore {name}"
        if is_named and in_turn and (shared or differ):
            raise JaxgtError(f"{table.source}: {name} separates {count} series; {remedy}")
        if shared or (in_turn and (differ or is_named)):
            table.warnings += [f"{name} may separate {count} series; if so, {remedy}"]
