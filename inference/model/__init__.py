"""What a fit estimates: rules, formulas, priors and populations."""
