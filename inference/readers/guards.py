"""What every log goes through, from a file or a DataFrame: right defaults, and else questions."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...environments.games import GameSpec, make_game
from ...environments.logs.cells import Places, lower, shown, stray_text
from ...environments.logs.columns import AMOUNTS, COLUMNS
from ...environments.logs.log import tidy_log
from ...environments.logs.partners import WHEN, with_partners
from ...environments.logs.replay import Replay
from ...environments.logs.validation import GRADED, check_people
from ...runtime.errors import InputError
from .absences import empty_missed, without_bystanders
from .lab_habits import timeouts, with_supergames, without_unplayed, without_unset_payoffs
from .options import Options
from .personal import with_new_ids
from .reading import Reading
from .roles import ask_about_roles
from .shapes import ask_about_pairs

# In an imported log's `attrs`, the options that answer what a fit would otherwise ask again.
ANSWERS = "reading_options"
_BATCH = re.compile(
    r"treatment|condition|session.*|study|experiment|cohort|batch|date|lab|site|subject_group", re.I
)
_CONDITION = re.compile(
    r"patients?|controls?|ctrl|healthy|hc|clinical|placebo|treated|treatment|experimental|"
    r"baseline|(fe)?male|young(er)?|old(er)?"
)
# Groups that play together are rarely larger, and conditions rarely more.
_MEMBERS, _CONDITIONS = 8, 4


class _Labelled(Places):
    def __init__(self, labels: pd.Index) -> None:
        self.labels = labels

    def row(self, label: Any) -> str:
        return f"row {self.labels[label]}"


def guard_log(
    frame: pd.DataFrame, game: GameSpec | None = None, notes: list[str] | None = None
) -> pd.DataFrame:
    """`tidy_log`, with the defaults and the refusals that a file gets. The index is kept."""
    log = tidy_log(frame).reset_index(drop=True)
    answers = frame.attrs.get(ANSWERS, {})
    reading = Reading(Options(**answers), None if game is None else make_game(game))
    reading.sources = {name: name for name in COLUMNS if name in frame}
    reading.places, reading.notes = _Labelled(frame.index), [] if notes is None else notes
    ask_about_roles(log, reading)
    # A log that was checked as a whole may have lost some of its rows since.
    log = guarded(log, reading, pd.Series(False, log.index), whole=not reading.is_log)
    log = with_new_ids(log, reading)[0].set_axis(frame.index[log.index])
    log.attrs = frame.attrs
    return log


def guarded(
    log: pd.DataFrame, reading: Reading, missed: pd.Series, whole: bool = True
) -> pd.DataFrame:
    """`missed` marks the rows that the user has said are missed trials."""
    log = with_supergames(log, reading)
    ask_about_pairs(log, reading)
    if "group" in log and not ("partner" in log and log.partner.notna().any()):
        log = _settle_groups(log, reading)
    _ask_about_ids(log, reading)
    if whole:
        check_people(log, reading.places)
    if reading.layout == "otree":
        log = without_bystanders(log, reading)
    missed = missed[log.index] | timeouts(log, reading)
    log = empty_missed(without_unplayed(log, missed, reading), missed)
    log = without_unset_payoffs(log, reading)
    _ask_about_pie(log, reading)
    _ask_about_acceptance(log[log.decision == "accept"] if "decision" in log else log, reading)
    _ask_about_payoffs(log, reading)
    return with_tidy_covariates(log, reading.notes)


def _batches(log: pd.DataFrame) -> list[str]:
    return [name for name in log if name not in COLUMNS and _BATCH.fullmatch(str(name))]


def _settle_groups(log: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A log's `group` is who played together, but many files use the word for a condition."""
    groups = log.groupby([*WHEN, "group"], sort=False)
    sizes, names = groups.participant.nunique(), pd.Series(log.group.dropna().unique(), dtype="str")
    condition = lower(names).str.fullmatch(_CONDITION.pattern).any()
    if "groups" in reading.options.confirm:
        # Written out, the partners say so to whatever reads the log next.
        return with_partners(log) if condition else log
    if sizes.max() < 2 or sizes.empty:
        return log
    listed = ", ".join(names[:_CONDITIONS])
    words = names.str.fullmatch(r"\D{2,}").all()
    few = 1 < len(names) <= _CONDITIONS and (words or sizes.min() > _MEMBERS)
    stated = reading.game is not None and reading.game.coplayers == sizes.max() - 1
    own_name = reading.sources.get("group", "").lower() == "group" and reading.layout == "table"
    stay = log.groupby(["session", "participant"]).group.nunique().max() == 1
    if condition or (few and stay and own_name and not stated and not reading.is_log):
        raise InputError(
            f"A log's `group` is who played together, but {listed} may be conditions, whose "
            "members never met. If so, rename the column, as in --column diagnosis=group. If "
            "they played together, import with --confirm groups."
        )
    signs = [
        f"Members of a group differ in '{name}'. If groups' numbers restart with it, import with "
        f"--column session={name}."
        for name in _batches(log)
        if (groups[name].nunique() > 1).any()
    ]
    if 4 <= 2 * sizes.min() <= sizes.max():
        signs.append(
            f"Groups have from {sizes.min()} to {sizes.max()} members. If their numbers restart "
            "in each session, import with --column session=NAME."
        )
    if signs and not reading.states("session"):
        raise InputError(f"{signs[0]} If the groups are right, add --set session=1.")
    reading.notes += signs
    return log


def _ask_about_ids(log: pd.DataFrame, reading: Reading) -> None:
    """Ids that restart go unnoticed where rounds follow the rows, or matches the batches."""
    if reading.states("session") or reading.layout == "bids":
        return
    for name in (batch for batch in _batches(log) if batch.lower() != "condition"):
        batch = pd.Series(pd.factorize(log[name])[0], log.index)[log[name].notna()]
        people = batch.groupby(log.participant)
        spans = people.nunique()
        in_blocks = (people.diff().ne(0).groupby(log.participant).sum() == spans).all()
        by_match = (batch.groupby(log.match).nunique() == 1).all()
        if spans.max() > 1 and (by_match or in_blocks and reading.sources.get("round") == "@order"):
            raise InputError(
                f"The same ids occur under several values of '{name}'. If they are different "
                f"people, import with --column session={name}. If not, add --set session=1."
            )


def _ask_about_pie(log: pd.DataFrame, reading: Reading) -> None:
    """Without a pie, a log's amounts are per cent, which only large ones bear out."""
    if "pie" in log or (reading.game is not None and "pie" in reading.game.given):
        return
    amounts = [log[name].max() for name in AMOUNTS if name in log]
    amounts += [log.action[log.decision.isin(GRADED)].max()] if "decision" in log else []
    largest = pd.Series(amounts, dtype=float).max()
    # Nothing is nothing of any pie.
    if not largest > 0:
        return
    if largest <= 25 or (largest < 40 and not reading.is_log):
        raise InputError(
            f"What pie are the offers a part of? None is above {largest:g}. Import with --pie, as "
            "in --pie 20, or give the log a `pie` column, or give --game ultimatum:pie=20."
        )
    reading.notes.append("No pie is given, so the amounts are taken as per cent.")


def _ask_about_acceptance(log: pd.DataFrame, reading: Reading) -> None:
    options = reading.options
    if "offer" not in log or "acceptance" in options.confirm:
        return
    known = log[log.action.notna() & log.offer.notna()]
    offer, accepted = known.offer / known.get("pie", 100), known.action
    if offer.nunique() < 2 or accepted.nunique() < 2:
        return
    # More than chance would give, or so steep that an option is the likelier cause.
    recoded = options.yes or options.no or options.amounts
    if offer.corr(accepted) < -min(2.5 / np.sqrt(len(known)), 0.5 if recoded else 1):
        high = offer > offer.mean()
        reading.ask(
            f"Acceptance falls as the offer rises: {accepted[~high].mean():.0%} of the lower "
            f"offers are accepted, and {accepted[high].mean():.0%} of the higher. Import with the "
            "right --yes, or with --amounts proposer if the amounts are the proposer's. If people "
            "did choose so, add --confirm acceptance."
        )


def _ask_about_payoffs(log: pd.DataFrame, reading: Reading) -> None:
    game = reading.game
    if "payoff" not in log or log.payoff.isna().all():
        return
    # Only the ultimatum's payoffs are known without being told.
    known = ["accept", "propose"] if game is None else list(map(str, game.decisions))
    if "decision" in log:
        known = [name for name in known if (log.decision == name).any()]
    elif "offer" in log:
        known = [name for name in known if name == "accept"]
    elif len(known) > 1:
        return
    for decision in known:
        try:
            replay = Replay(log.assign(_place=log.index), decision, game)
        except InputError as error:
            reading.notes.append(f"The payoffs could not be checked. {error}")
            return
        if lacking := replay.experiment.unknown:
            reading.notes.append(f"The payoffs are not checked: --game lacks {', '.join(lacking)}.")
            return
        if len(wrong := replay.contradictions):
            first = replay.log.iloc[wrong[np.argmin(replay.log["_place"].to_numpy()[wrong])]]
            found = (
                f"{len(wrong):,} of {replay.log.payoff.count():,} recorded payoffs contradict "
                f"{replay.game.label}, first {shown(first.payoff)} at "
                f"{reading.places.cell(first['_place'], 'payoff')}."
            )
            # A few are penalties or slips. A wrong game, coding or unit makes many.
            if len(wrong) <= replay.log.payoff.count() / 10:
                reading.notes.append(found)
            else:
                reading.ask(
                    f"{found} Correct --game, --yes or the units, or set the payoffs aside with "
                    "--column payoff=."
                )
                return


def with_tidy_covariates(log: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Words that differ only in case or a full stop are one level. But Aa and aa are two."""
    for name in log.select_dtypes("str").columns.difference(COLUMNS):
        spellings = pd.Series(log[name].value_counts().index, dtype="str")
        usual = spellings.groupby(lower(spellings).str.rstrip(".")).transform("first")
        odd = (usual != spellings) & (spellings.str.len() > 2)
        if odd.any():
            changes = dict(zip(spellings[odd], usual[odd], strict=True))
            log = log.assign(**{name: log[name].map(changes).fillna(log[name]).astype("str")})
            notes.append(f"In '{name}', values that differ only in case or a full stop are one.")
        if stray_text(log[name]):
            notes.append(f"'{name}' is text, since a few of its values are no numbers.")
    return log
