"""What the values mean: which are yes, whose the amounts are, and when a move was made."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ...environments.logs.cells import (
    CODES,
    FULL_WORDS,
    TRUTHS,
    WORDS,
    Places,
    by_value,
    is_unknown,
    numbers,
    shown,
    to_numbers,
)
from ...environments.logs.columns import AMOUNTS, MOVES
from ...environments.logs.tables import name_key
from ...environments.logs.validation import GRADED, YES_OR_NO
from ...runtime.errors import InputError
from .columns import LAGGED, among, field_name, plain_values
from .options import Options

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_RANGE = re.compile(rf"({_NUMBER})?\s*\.\.\s*({_NUMBER})?")
_BOUND = re.compile(rf"([<>]=?)\s*({_NUMBER})")
_COMPARE = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}
# Columns whose name says that 1 is yes.
_YES_NAMES = {"action", *(word for word, code in FULL_WORDS.items() if code)}


def is_cut(options: Options) -> bool:
    told = [*options.yes, *options.no]
    return any(_RANGE.fullmatch(value) or _BOUND.fullmatch(value) for value in told)


def matching(values: pd.Series, wanted: list[str]) -> pd.Series:
    figures, found = to_numbers(values), among(values, wanted)
    for item in wanted:
        if ends := _RANGE.fullmatch(item):
            found |= figures.between(float(ends[1] or "-inf"), float(ends[2] or "inf"))
        elif bound := _BOUND.fullmatch(item):
            found |= _COMPARE[bound[1]](figures, float(bound[2]))
    return found


def _listed(values: pd.Series) -> str:
    figures = to_numbers(values)
    if len(values) > 4 and figures.notna().all():
        return f"{figures.min():g} to {figures.max():g}"
    some = [
        value if value.isprintable() and len(value) < 30 else shown(value)
        for value in sorted(values)[:8]
    ]
    return ", ".join(some) + ", ..." * (len(values) > 8) or "nothing"


def code_moves(
    cells: pd.DataFrame,
    sources: Mapping[str, str],
    graded: Collection[str],
    options: Options,
    places: Places,
    notes: list[str],
) -> str | None:
    """Turn the moves into numbers. Return the decision that their words show, if they show one."""
    header = sources.get("action", "action")
    self_evident = field_name(header) in _YES_NAMES
    told = [*options.yes, *options.no]
    amounts = pd.Series(False, cells.index)
    if "decision" in cells:
        amounts = cells.decision.isin(graded)
        if self_evident and not told:
            amounts = ~cells.decision.isin(YES_OR_NO)
    moves = {name: plain_values(cells[name]) for name in (*MOVES, *LAGGED) if name in cells}
    chosen = pd.concat([move[~amounts] for name, move in moves.items() if "others" not in name])
    values = _distinct([chosen], told)
    if told:
        # A partner's move may be one that no participant made.
        every = _distinct(list(moves.values()), told)
        every = every[every.isin(values) | among(every, told) | is_cut(options)]
        codes = _as_told(every, chosen, options, places)
    else:
        codes = _as_written(values, chosen, self_evident, places)
    if codes:
        yes, no = (values[values.map(codes) == code] for code in (1, 0))
        notes.append(f"In '{header}', yes is {_listed(yes)} and no is {_listed(no)}.")
    known = CODES | (TRUTHS if self_evident and not told else {}) | codes
    # A share of the others passes as it is only where 1 is known to be yes.
    one_is_yes = codes.get("1") == 1 or name_key(sources.get("others", "others")) == "others"
    shares = one_is_yes and codes.get("1") != 0 and codes.get("0") != 1 and not is_cut(options)
    if is_cut(options) and "others" in moves and to_numbers(values).max() > 1:
        column = cells.others.rename("others")
        small = to_numbers(moves["others"]).max() <= 1
        places.refuse(
            column.notna() & small,
            column,
            "{} and the rest of this column look like shares, to which the cut cannot apply. Give "
            "the others' amounts, or set it aside with --column others=.",
        )
    for name, written in moves.items():
        as_number = amounts | (not codes) | ("others" in name and shares)
        figures = by_value(written, to_numbers).where(as_number)
        coded = by_value(written, lambda values: values.map(known).astype(float))
        coded = figures.where(amounts).fillna(coded).fillna(figures)
        odd = written[coded.isna()]
        places.refuse(
            ~is_unknown(odd) & amounts[odd.index],
            odd,
            "{} is not a number. Correct it or, if it means unknown, import with --missing.",
        )
        places.refuse(
            ~is_unknown(odd),
            odd,
            "{} is neither yes nor no. Name it with --yes, --no or --missing.",
        )
        cells[name] = coded
    kinds = {WORDS[word][0] for word in values if word in WORDS}
    if len(kinds) > 1 and "decision" not in cells:
        raise InputError(
            f"'{header}' holds the words of several decisions: {_listed(values)}. Say which row is "
            "which with --column decision=NAME, or choose rows with --keep."
        )
    return kinds.pop() if len(kinds) == 1 and values.isin(WORDS).all() else None


def _distinct(columns: list[pd.Series], told: list[str]) -> pd.Series:
    """The known values. `none` is one if the user has said what it means."""
    values = pd.Series(pd.concat(columns).dropna().unique(), dtype="str")
    return values[~is_unknown(values) | among(values, told)]


def _as_written(
    values: pd.Series, chosen: pd.Series, self_evident: bool, places: Places
) -> dict[str, float]:
    """Each value's code, where no option is needed. Empty for amounts."""
    codes = CODES | TRUTHS | {"1": 1.0, "0": 0.0} if self_evident else CODES
    unclear = values[~values.isin(codes)]
    if unclear.empty:
        return {value: codes[value] for value in values}
    graded = len(values) > 2 and to_numbers(values).notna().all()
    if graded and self_evident and len(unclear) > 1:
        return {}
    if graded:
        cure = (
            "If they are graded, give the cut, as in --yes 10.., or keep them as amounts with "
            "--decision contribute, punish, offer or threshold. Mark unknown values with --missing."
        )
    elif len(unclear) < len(values):
        cure = "Say what {} means with --yes and --no, or with --missing."
    else:
        cure = "Say which means cooperate, accept or generous, with --yes VALUE."
    _refuse_values(chosen, unclear, f"the values are {_listed(values)}. {cure}", places)
    return {}


def _as_told(
    values: pd.Series, chosen: pd.Series, options: Options, places: Places
) -> dict[str, float]:
    yes, no = matching(values, options.yes), matching(values, options.no)
    _refuse_values(chosen, values[yes & no], "{} is both --yes and --no. Choose one.", places)
    rest = ~yes & ~no
    if options.yes and options.no:
        unclear = rest
    elif is_cut(options):
        unclear = rest & to_numbers(values).isna()
    else:
        # With a third value, or none that was named, it is not plain which is the opposite.
        unclear = rest & (rest.sum() > 1)
        counts = chosen.value_counts().reindex(values[unclear])
        if unclear.any() and not rest.all():
            unclear &= values != counts.idxmax()
        # The opposite of accept is reject, not timeout; and what was named may be misspelt.
        if rest.all() or values[~rest].isin(FULL_WORDS).any():
            unclear |= rest & ~values.isin(WORDS) & ~(rest.all() & values.isin(["0", "1"]))
    _refuse_values(
        chosen,
        values[unclear],
        f"{{}} is neither yes nor no; the values are {_listed(values)}. Name them all with --yes, "
        "--no and --missing, or give a cut, as in --yes 10.. for 10 and more.",
        places,
    )
    yes |= rest & (not options.yes)
    if not is_cut(options):
        plain = values.map(FULL_WORDS)
        against = values[plain.notna() & (plain != yes)]
        _refuse_values(chosen, against, "--yes or --no reverses the word {}. Drop it.", places)
    return dict(zip(values[~unclear], yes[~unclear].astype(float), strict=True))


def _refuse_values(chosen: pd.Series, wrong: pd.Series, problem: str, places: Places) -> None:
    places.refuse(chosen.isin(wrong), chosen.rename("action"), problem)


def scale_amounts(
    cells: pd.DataFrame, header: str, pie: float | None, options: Options, places: Places
) -> str | None:
    """Make every amount the responder's, in the units of the pie. Return what was understood."""
    rows = {name: pd.Series(True, cells.index) for name in AMOUNTS if name in cells}
    if "decision" in cells and (graded := cells.decision.isin(GRADED)).any():
        rows |= {column: graded for column in ("action", "intended") if column in cells}
    if not rows:
        if options.amounts or options.fraction or options.pie:
            raise InputError(
                "--pie, --amounts and --fraction are about offers, and no column holds any. "
                "Add --column offer=NAME, or leave them out."
            )
        return None
    if "pie" in cells:
        cells["pie"] = numbers(cells.pie, places)
        if pie is not None:
            places.refuse(
                cells.pie.notna() & (cells.pie != pie),
                cells.pie,
                f"the pie is {{}} here, but {shown(pie)} was given. Leave that out.",
            )
        elif (cells.pie.dropna() != 100).any():
            lacking = cells.pie.isna() & ~is_unknown(cells[next(iter(rows))].astype("str"))
            places.refuse(lacking, cells.pie, "the pie is empty. Fill it in.")
        cells["pie"] = cells.pie.fillna(pie or 100.0)
    elif pie is not None or options.fraction:
        cells["pie"] = pie or 100.0
    pies = cells.get("pie", 100.0)
    for name, chosen in rows.items():
        written = numbers(cells[name], places)
        shares = written[chosen].max() <= 1 and (written[chosen] % 1 > 0).any()
        if shares and not options.fraction and np.min(pies) > 2:
            raise InputError(
                f"No amount in '{header}' is above 1. If they are shares of the pie, add "
                "--fraction. If not, give the right --pie."
            )
        values = written * pies if options.fraction else written
        whole = "from 0 to 1, as --fraction says" if options.fraction else "within the pie"
        if options.fraction or options.amounts == "proposer":
            places.refuse(
                chosen & ((values < 0) | (values > pies)),
                written,
                f"{{}} is not {whole}. Correct it, or --pie, or mark it with --missing.",
            )
            values = (pies - values if options.amounts == "proposer" else values).round(9)
        cells[name] = values.where(chosen, written)
    whose = options.amounts or "responder"
    unit = "share of the pie" if options.fraction else "amount"
    return f"'{header}' is the {whose}'s {unit}."


def unlag(log: pd.DataFrame, places: Places) -> pd.DataFrame:
    """Move the previous round's moves to their own round. A match's last has none."""
    keys = [column for column in ("session", "participant", "match", "decision") if column in log]
    if log.duplicated([*keys, "round"]).any():
        raise InputError(
            "Lagged columns need one row per participant and round. Check the columns."
        )
    lagged = [name for name in LAGGED if name in log]
    earlier = log[[*keys, *lagged]].assign(round=log["round"] - 1)
    told = log[[*keys, "round"]].merge(earlier, "left", [*keys, "round"]).set_axis(log.index)
    log = log.drop(columns=lagged)
    if "last_action" in told:
        if "intended" in log:
            differ = (log.action - told.last_action).abs() > 0
            places.refuse(differ, log.action, "the next round recalls another move. Correct one.")
            log["action"] = log.action.fillna(told.last_action)
        elif (log.action - told.last_action).abs().max() > 0:
            log = log.assign(intended=log.action, action=told.last_action)
    if "last_others" in told:
        if "others" in log:
            differ = (log.others - told.last_others).abs() > 0
            places.refuse(differ, log.others, "the next round recalls another move. Correct one.")
        log["others"] = log.get("others", told.last_others).fillna(told.last_others)
    return log
