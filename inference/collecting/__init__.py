"""Estimating `lab-people` from the studies' files, and measuring its errors."""
