"""A program that was written against a release keeps working."""

import json
import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent
interface = runpy.run_path(HERE / "released.py")["interface"]


def breaks(released, today):
    for name, then in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif then:
            places, names, required = map(str.split, then)
            now = [it.split() for it in today[name] or ["", "", ""]]
            if now[0][: len(places)] != places:
                yield f"{name} took {places} in that order"
            yield from (f"{name} took {it}" for it in names if it not in now[1])
            yield from (f"{name} did not need {it}" for it in now[2] if it not in required)


@pytest.mark.parametrize("file", sorted(HERE.glob("fixtures/released/*")), ids=lambda it: it.stem)
def test_all_that_was_released_is_still_offered(file):
    assert list(breaks(json.loads(file.read_text()), interface())) == []


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        ({"f": ["a b c", "a b c key more", "a"], "g": []}, False),
        ({}, True),
        ({"f": []}, True),
        ({"f": ["b a", "a b key", "a"]}, True),
        ({"f": ["a b", "a b", "a"]}, True),
        ({"f": ["a b", "a b key", "a key"]}, True),
    ],
)
def test_only_additions_pass(today, broken):
    assert any(breaks({"f": ["a b", "a b key", "a"]}, today)) == broken
