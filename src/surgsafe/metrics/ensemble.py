"""The predictions of several runs as one."""

from collections.abc import Sequence

import pandas as pd

from surgsafe.errors import UserError
from surgsafe.metrics.cvs import columns

KEYS = ("video", "frame", "second")
ESTIMATES = (*columns(), *columns("_raw"), "rsd_min", "rsd_low", "rsd_high")


def averaged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The first table, with the mean of all tables' estimates."""
    first = tables[0]
    keys, estimates = ([name for name in names if name in first] for names in (KEYS, ESTIMATES))
    if not estimates or any(set(table) != set(first) for table in tables):
        raise UserError("An ensemble is of CVS runs alone, or of RSD runs alone.")
    if not all(table[keys].equals(first[keys]) for table in tables):
        raise UserError(
            "These runs hold out different videos, so no video here is new to all of them. "
            "Evaluate them one by one, or together on other data."
        )
    return first.assign(**{name: sum(t[name] for t in tables) / len(tables) for name in estimates})
