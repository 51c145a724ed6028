"""A finished fit, and what is computed from its draws."""
