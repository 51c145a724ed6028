"""The named cases of `memory-one`, `memory-n` and `automaton`."""

from typing import Any

from ..rule import Rule
from .automata import Automaton
from .memory import MemoryN, MemoryOne

# cc, cd, dc, dd, first
MEMORY_ONE = {
    "allc": ((1, 1, 1, 1, 1), "Always cooperate."),
    "alld": ((0, 0, 0, 0, 0), "Always defect."),
    "tft": ((1, 0, 1, 0, 1), "Tit for tat: repeat the other's last move."),
    "gtft": ((1, 0.3, 1, 0.3, 1), "Generous tit for tat: forgive three defections in ten."),
    "wsls": ((1, 0, 0, 1, 1), "Win-stay, lose-shift: cooperate after both moved alike."),
    "grim": ((1, 0, 0, 0, 1), "Cooperate only after both did, even if that was an accident."),
    "fbf": ((1, 0, 1, 1, 1), "Firm but fair: defect only after cooperating alone."),
    "extort2": ((8 / 9, 1 / 2, 1 / 3, 0, 1), "Claim twice the other's surplus over P."),
}

# allc and alld are nobody's.
ORIGINS = {
    "tft": "Rapoport's entry in Axelrod 1980",
    "gtft": "after Nowak and Sigmund 1993",
    "wsls": "Kraines and Kraines 1989; Nowak and Sigmund 1993",
    "grim": "the memory-one form of Friedman's entry in Axelrod 1980",
    "fbf": "after Frean 1994",
    "extort2": "Stewart and Plotkin 2012",
}

MEMORY_N = {
    "aon2": (2, (0, 5, 10, 15), "Hilbe et al. 2017", "Cooperate if both moved alike twice."),
    "tft-atft": (
        2,
        (0, 2, 5, 6, 8, 10, 11, 13, 14),
        "Yi, Baek and Choi 2017",
        "Tit for tat, switching to its opposite to mend its own errors.",
    ),
    "capri": (
        3,
        (0, 4, 8, 10, 17, 20, 32, 34, 36, 38, 52, 54, 55, 62),
        "Murase and Baek 2020",
        "Cooperate, accept punishment, punish, recover, and otherwise defect.",
    ),
}

AUTOMATA = {
    "dtft": ("D2121 C2121", "Tit for tat that opens with D."),
    "tf2t": ("C1212 C1313 D1313", "Defect after two defections in a row."),
    "tf3t": ("C1212 C1313 C1414 D1414", "Defect after three defections in a row."),
    "2tft": ("C1212 D3232 D1212", "Answer a defection with two."),
    "2tf2t": ("C1212 C1313 D4343 D1212", "Answer two defections in a row with two."),
    "dtf2t": ("D2323 C2323 C2424 D2424", "tf2t that opens with D."),
    "dtf3t": ("D2323 C2323 C2424 C2525 D2525", "tf3t that opens with D."),
    "grim-trigger": ("C1222 D2222", "Defect for good once either has defected."),
    "grim2": ("C1222 C1333 D3333", "Defect for good after two rounds in a row without CC."),
    "grim3": ("C1222 C1333 C1444 D4444", "Defect for good after three such rounds."),
    "t2": ("C1222 D3333 D1111", "Punish any defection for two rounds, then cooperate."),
    "2wsls": ("C1221 D3223 D1221", "Win-stay, lose-shift with two rounds of punishment."),
    "false-cooperator": ("C2222 D2222", "Cooperate once, then always defect."),
    "alternator": ("D1122 C1122", "Open with D, then play the opposite of my last move."),
    "dgrim2": ("D2333 C2333 C2444 D4444", "grim2 that opens with D."),
    "dgrim3": ("D2333 C2333 C2444 C2555 D5555", "grim3 that opens with D."),
}


def _case(base: type[Rule], name: str, doc: str, **fixed: Any) -> type[Rule]:
    class_name = f"{base.__name__}_{name.replace('-', '_')}"
    case = type(class_name, (base,), {"name": name, "__doc__": doc, "__module__": __name__} | fixed)
    # Pickle finds a class by its name in its module.
    globals()[class_name] = case
    return case


def _memory_one(name: str, chances: tuple[float, ...], doc: str) -> type[Rule]:
    fixed = dict(zip(("cc", "cd", "dc", "dd", "first"), map(float, chances), strict=True))
    return _case(MemoryOne, name, doc, source=ORIGINS.get(name, ""), **fixed)


NAMED = [
    *(_memory_one(name, chances, doc) for name, (chances, doc) in MEMORY_ONE.items()),
    *(
        _case(MemoryN, name, doc, length=length, cooperates_at=at, table=None, source=source)
        for name, (length, at, source, doc) in MEMORY_N.items()
    ),
    *(
        _case(Automaton, name, doc, states=states, source="Fudenberg, Rand and Dreber 2012")
        for name, (states, doc) in AUTOMATA.items()
    ),
]
