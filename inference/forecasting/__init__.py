"""Forecasting conditions that a fit never saw, and keeping the record of how that went."""
