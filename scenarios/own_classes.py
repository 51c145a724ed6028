"""The dynamics and agent classes that a scenario names, by file or by entry point."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..agents.plugins import find
from ..environments.design.generators import plain_value
from ..environments.engine.dynamics import Dynamic
from ..runtime.errors import InputError, unknown
from .sources import Sources


def own_dynamic(spec: Any, sources: Sources) -> Dynamic:
    """From a table with its `name` and its arguments."""
    if isinstance(spec, Dynamic):
        return spec
    if not isinstance(spec, Mapping) or "name" not in spec:
        raise InputError('Each [[dynamics]] needs a name, as in name = "mine.py:Exile".')
    kind = _found("dynamic", spec["name"], Dynamic, sources)
    arguments = {key: plain_value(value) for key, value in spec.items() if key != "name"}
    takes = inspect.signature(kind)
    try:
        takes.bind(**arguments)
    except TypeError as error:
        if key := min(arguments.keys() - takes.parameters.keys(), default=None):
            raise unknown("key", key, takes.parameters, f"of {kind.__name__}") from None
        raise InputError(f"{kind.__name__} is {error}. Add it to [[dynamics]].") from None
    return kind(**arguments)


def own_agents(named: Mapping[str, Any], sources: Sources) -> Dynamic:
    """What gives each named group its class of agents."""
    # Mesa is slow to import, and a sweep seldom needs it.
    from ..agents.mesa_agent import ReciprocityAgent
    from ..environments.model.agents_in_sweeps import WithAgents

    return WithAgents(
        {k: _found("agent", value, ReciprocityAgent, sources) for k, value in named.items()}
    )


def _found(kind: str, spec: Any, base: type, sources: Sources) -> Any:
    found = spec
    if isinstance(spec, str):
        found, _ = find(kind, spec, {}, allow_code=sources.allow_code, folder=sources.folder)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{spec} is no {kind} class. Subclass {base.__name__}.")
    if (file := Path(getattr(inspect.getmodule(found), "__file__", None) or "")).is_file():
        sources.files[file] = None
    return found
