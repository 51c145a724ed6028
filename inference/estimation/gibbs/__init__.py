"""The default sampler: Metropolis within Gibbs, on the compiled likelihood.

A sweep moves each person given the population (`people`), the population given the people
(`conjugate`), and then both together (`joint`). Slow chains add the move of `lattice`.
It targets the PyMC model of `bayes.build`.
"""
