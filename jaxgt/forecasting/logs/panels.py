"""Noticing that a log mixes several series, such as those of two devices."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from jaxgt.checks import JaxgtError
from jaxgt.forecasting.logs.table import Block, Cells, Table, casefold, quoted

MAX_SERIES = 250
_NAME = re.compile(
    r"(.*[ _])?(id|device|sensor|station|node|site|series|channel|host|name|tag)(.?id)?"
)


def check_one_series(
    table: Table, block: Block, candidates: Iterable[int], target: Cells, time: Cells | None
) -> None:
    """Refuses a log in which some column plainly tells series apart, and warns if one may."""
    faults = 0 if time is None else (time.diff() <= 0).sum()
    jump = target.diff().abs().mean()
    for index in candidates:
        cells, is_named = block[index], bool(_NAME.fullmatch(casefold(table.names[index])))
        count = cells.nunique()
        if not (is_named or cells.dtype.kind != "f") or not 1 < count <= len(cells) / 4:
            continue
        is_label = is_named or pd.to_numeric(cells[:100], errors="coerce").isna().all()
        if not is_label or count > 10 * MAX_SERIES:
            continue
        own_faults = np.inf if time is None else (time.groupby(cells).diff() <= 0).sum()
        alternates = (cells != cells.shift()).mean() > 0.4
        is_plain = faults >= count - 1 and own_faults <= faults / 10 and (is_named or alternates)
        is_likely = alternates and target.groupby(cells).diff().abs().mean() < jump / 2
        name = quoted(table.names[index])
        remedy = f"pass --series {name} to learn each by itself, or else --ignore {name}"
        if is_plain or (is_likely and is_named):
            raise JaxgtError(f"{table.source}: {name} separates {count} series; {remedy}")
        if is_likely or (faults and not own_faults):
            table.warnings += [f"{name} may separate several series; if so, {remedy}"]
