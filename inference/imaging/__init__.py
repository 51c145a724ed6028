"""Regressors and correlations for brain imaging."""
