"""Small phrases that messages and reports share."""

from collections.abc import Sequence


def span_text(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def per_cent(share: float) -> str:
    return f"{100 * share:g}%"


def joined(texts: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
