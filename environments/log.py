"""The log: one row per decision, from people or agents."""

import pandas as pd


def tidy_log(log: pd.DataFrame) -> pd.DataFrame:
    """The log with text ids, whole `match` and `round`, and `session` and `match` filled in."""
    log = log.assign(session=log.get("session", "1"), match=log.get("match", 1))
    ids = [name for name in ("session", "participant", "partner", "group") if name in log]
    return log.astype(dict.fromkeys(ids, "str") | {"match": int, "round": int})
