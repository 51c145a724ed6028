"""How rules spread: in infinite populations, in finite ones, and among agents on a network."""

from .infinite import replicator
from .pairwise import fixation, fixation_probability, invasion_threshold
from .results import Evolution, Fixation
from .rule_sets import memory_one_grid
from .selection import BestNeighbour, BirthDeath, DeathBirth, Fermi, Proportional, make_dynamic

__all__ = [
    "BestNeighbour",
    "BirthDeath",
    "DeathBirth",
    "Evolution",
    "Fermi",
    "Fixation",
    "Proportional",
    "fixation",
    "fixation_probability",
    "invasion_threshold",
    "make_dynamic",
    "memory_one_grid",
    "replicator",
]
