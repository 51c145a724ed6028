"""Public studies as evidence: default rules, what `lab-people` covers, and its errors."""

from .errors import Evidence, evidence_for

__all__ = ["Evidence", "evidence_for"]
