"""Payoffs of rules against each other, from the Markov chain that their definitions imply."""

from .matrix import PayoffMatrix, payoff_matrix
from .pair import Payoffs, payoffs

__all__ = ["PayoffMatrix", "Payoffs", "payoff_matrix", "payoffs"]
