"""Small phrases that messages and reports share."""


def span_text(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
