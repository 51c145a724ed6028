"""The default sampler: Metropolis within Gibbs, on the compiled likelihood.

A sweep moves the population given the people (`conjugate`), each person given the population
(`metropolis`), and then both together (`noncentred`). The priors are read from the PyMC model
(`prior`). The modules cite their algorithms' sources from memory: we have not opened them.
"""
