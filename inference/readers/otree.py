"""oTree's exports: wide, with a column per app, round and field, or per app, with a row a round."""

import re
from collections import defaultdict

from ...environments.logs.cells import NUMBER
from ...environments.logs.tables import TextTable, name_key
from ...runtime.errors import InputError, unknown
from .columns import decision_sources, find_column, given_sources, source_names
from .options import Options
from .shapes import likely_names, stack_parts

_WIDE = re.compile(r"(\w+)\.([0-9]+)\.((?:player|group|subsession)\..+)", re.IGNORECASE)
_GROUP = "group.id_in_subsession"

# For each round, each field's column.
type Rounds = dict[int, dict[str, str]]


def is_otree(table: TextTable) -> bool:
    return bool(find_column(table, "participant.code"))


def otree_rounds(table: TextTable, options: Options, notes: list[str]) -> None:
    if seat := find_column(table, "participant.id_in_session"):
        stray = ~table.cells[seat].str.fullmatch(f"{NUMBER}|[0-9]+,0")
        codes = table.cells[find_column(table, "participant.code") or seat]
        # Averages put a number, or nothing, where a participant has a code.
        stray &= ~codes.str.fullmatch(r"\w*[A-Za-z]\w*")
        table.leave_out(stray, "not a participant's row")
    apps: dict[str, Rounds] = defaultdict(lambda: defaultdict(dict))
    for name in table.cells:
        if found := _WIDE.fullmatch(name):
            apps[found[1].lower()][int(found[2])][_short(found[3])] = name
    if not apps:
        table.headers = {_short(name): name for name in table.cells}
        table.cells = table.cells.rename(columns=_short)
        return
    app = _choose_app(table, apps, options)
    rounds = dict(sorted(apps.pop(app).items()))
    # An app of one round is a survey, whose answers hold in every round.
    other_games = (other.values() for other in apps.values() if len(other) > 1)
    unread = [name for game in other_games for fields in game for name in fields.values()]
    notes.append(f"oTree's app is {app}.")
    grouped = [number for number, columns in rounds.items() if _GROUP in columns]
    if len(grouped) == 1 < len(rounds):
        notes.append(f"Only round {grouped[0]} names the groups. They are taken to stay the same.")
        for columns in rounds.values():
            columns[_GROUP] = rounds[grouped[0]][_GROUP]
    parts = [(own, {"subsession.round_number": str(number)}) for number, own in rounds.items()]
    stack_parts(table, parts, unread)


def _short(field: str) -> str:
    return re.sub(r"^player\.", "", field.lower())


def _choose_app(table: TextTable, apps: dict[str, Rounds], options: Options) -> str:
    if options.app:
        if options.app.lower() not in apps:
            raise unknown("app", options.app, apps, f"in {table.source}")
        return options.app.lower()
    sources = given_sources(options)
    names = [*source_names(sources.get("action", "action")), *decision_sources(options).values()]
    wanted = {_short(name_key(name)) for name in (*names, *likely_names(options))}
    having = [app for app in apps if any(wanted & fields.keys() for fields in apps[app].values())]
    repeated = [app for app, rounds in apps.items() if len(rounds) > 1]
    candidates = having or repeated or list(apps)
    if len(candidates) > 1:
        raise InputError(f"{table.source} has the apps {', '.join(candidates)}. Choose with --app.")
    return candidates[0]
