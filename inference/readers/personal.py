"""Keeping what identifies a person out of the log, since logs and fits are shared."""

import re

import pandas as pd

from ...environments.logs.cells import by_value
from ...environments.logs.columns import COLUMNS, ID_COLUMNS
from ...environments.logs.tables import name_key, plain_name
from ...runtime.errors import unknown
from .bids import OWN_NAME
from .columns import given_sources, source_names
from .reading import Reading

# The fields of oTree, Qualtrics, Prolific and MTurk, and what surveys ask. No separators.
_FIELDS = re.compile(
    r"participantlabel|.*(mturk|prolific).*id.*|.*(worker|assignment|submission)id|hitid|"
    r"external(data)?reference|(location)?(latitude|longitude)|useragent|"
    r".*e?mail(address)?|(remote|client)?ip(addr(ess)?)?|"
    r"(recipient)?(first|last|full|given|family|sur|user|real|participant|subject)name|"
    r"(tele|cell|mobile)?phone(number|no)?|mobile(number|no)|(home|street|postal)?address|(zip|post|postal)code|"
    r"dob|dateofbirth|birth(date|day)|iban|paypal.*|venmo.*|ssn|student(id|number|no)|"
    r"matric.*(number|no)|sona(id|code)"
)
# An e-mail address, an IP address, and the ids of Prolific and MTurk.
_VALUES = (
    r"[\w.+-]@[\w-]+\.[A-Za-z]|^(?:[0-9]{1,3}\.){3}[0-9]{1,3}$|^(?:[0-9a-f]{0,4}:){5,7}[0-9a-f]+$"
    r"|(?:^|[^0-9A-Za-z])[0-9a-f]{24}(?:$|[^0-9A-Za-z])|^A[0-9A-Z]{0,5}[A-Z][0-9A-Z]{10,13}$"
)


def _is_field(name: str) -> bool:
    name = name_key(plain_name(name)).removeprefix("original_")
    parts = name, name.rpartition(".")[2]
    return any(_FIELDS.fullmatch(re.sub(r"[\W_]", "", part)) for part in parts)


def _identifies(cells: pd.Series) -> bool:
    return cells.dtype == "str" and cells.drop_duplicates().str.contains(_VALUES).any()


def _differs_by_person(cells: pd.Series, people: pd.Series) -> bool:
    """Whether nearly everyone who has any text here has some that nobody else has."""
    if cells.dtype != "str":
        return False
    held = pd.DataFrame({"person": people, "text": cells}).dropna().drop_duplicates()
    # Scores with a slip among them are no free text.
    if held.text.str.fullmatch(r"-?(?:0|[1-9][0-9]{0,5})(?:[.,][0-9]+)?").mean() > 0.5:
        return False
    own = held.person[~held.text.duplicated(keep=False)].nunique()
    return own >= max(3, 0.75 * held.person.nunique())


def without_personal(log: pd.DataFrame, reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    """The log without the covariates that may identify people, and the names of those."""
    options = reading.options
    names = {name_key(name) for column in log for name in (column, reading.sources.get(column))}
    for name in options.keep_columns:
        if name_key(name) not in names:
            raise unknown("column", name, log.columns, "in --keep-column")
    kept = {*options.keep_columns, *given_sources(options), *options.constants, OWN_NAME}
    kept = {*map(name_key, kept), *COLUMNS}
    people = log.groupby(["session", "participant"], sort=False).ngroup()
    personal = [
        name
        for name, cells in log.items()
        if name_key(name) not in kept
        and (_is_field(name) or _identifies(cells) or _differs_by_person(cells, people))
    ]
    return log.drop(columns=personal), personal


def _sources(name: str, reading: Reading) -> list[str]:
    return [part.strip() for part in source_names(reading.sources.get(name, name))]


def is_kept(name: str, reading: Reading) -> bool:
    """Whether --keep-column names this column, as the log or as the file calls it."""
    kept = set(map(name_key, reading.options.keep_columns))
    return not kept.isdisjoint(map(name_key, [name, *_sources(name, reading)]))


def with_new_ids(log: pd.DataFrame, reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The log with p1, p2 and so on for ids that identify people, and the key to them."""
    personal = {}
    for name in log.columns.intersection(ID_COLUMNS):
        sources = _sources(name, reading)
        named = any(_is_field(source) or name_key(source) == "name" for source in sources)
        if named or _identifies(log[name]):
            personal[name] = not is_kept(name, reading)
    # Both ends of a meeting go by the same ids.
    if ends := [personal[name] for name in ("participant", "partner") if name in personal]:
        personal |= {name: all(ends) for name in ("participant", "partner") if name in log}
    columns = [
        name for name in ("participant", "partner", "session", "group") if personal.get(name)
    ]
    cells = (cell for name in columns for cell in log[name].dropna().unique())
    ids = (part for cell in cells for part in cell.split("|"))
    key = {original: f"p{number}" for number, original in enumerate(dict.fromkeys(ids), 1)}

    def replaced(cells: pd.Series) -> pd.Series:
        return cells.map(lambda cell: "|".join(map(key.__getitem__, cell.split("|")))).astype("str")

    if columns:
        reading.notes.append(
            f"The ids in {' and '.join(columns)} identify people, and are replaced. Importing "
            "the table gives their key."
        )
        # A copy of the ids under another name would undo it.
        for name in log.select_dtypes("str").columns.difference(COLUMNS, sort=False):
            if not is_kept(name, reading) and log[name].isin(key).all():
                columns.append(name)
    log = log.assign(**{name: by_value(log[name], replaced) for name in columns})
    return log, pd.DataFrame({"id": key.values(), "original": key.keys()}, dtype="str")
