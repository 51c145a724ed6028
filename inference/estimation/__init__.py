"""Estimating a model, by sampling or by maximum likelihood."""
