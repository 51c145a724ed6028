"""How a fit was made: its settings, and a paragraph for a paper's methods."""

from collections.abc import Iterator
from typing import Any

from ...agents.rule import Rule
from ...inference.estimation.results import Fit
from ...inference.model.correlations import ETA
from .fit_finding import percent

# By whether participants have values of their own, and whether those have a population.
_POOLED = {
    (True, True): "Participants' values of {} were normal on the logit of their range.",
    (True, False): "Each participant had their own {}, without pooling, under a normal prior on "
    "the logit of the range.",
    (False, True): "Participants shared {}.",
}
_PARTS = {"typical": "typical value", "spread": "standard deviations", "effect": "coefficients"}


def repeat(fit: Fit) -> dict[str, Any]:
    settings, ml = fit.settings, fit.settings["method"] == "ml"
    names = [
        "method",
        "decision",
        "formulas",
        "by",
        "pooling",
        "correlated",
        "where",
        "score_where",
    ]
    names += ["starts", "bootstrap", "cluster"] if ml else ["sampler", "chains", "tune", "draws"]
    names += ["target_accept"] * (settings["sampler"] == "nuts") + ["interval"]
    keys = ["low", "high"]
    if not ml:
        keys += ["typical", "width", "concentration", "spread", "spread_width"]
        keys += ["effect"] if settings["formulas"] else []
    priors = {
        name: text
        for name, prior in fit.priors.items()
        if (text := ", ".join(f"{key}={prior[key]:g}" for key in keys if key in prior))
    }
    return {
        "rules": [rule.label for rule in fit.rules],
        **({"game": fit.game.label} if settings["game"] else {}),
        **({"prior from": settings["borrowed"]["from"]} if settings["borrowed"] else {}),
        "seed": str(settings["seed"]),
        **{name: settings[name] for name in names if settings[name] not in (None, [], False)},
        "ranges" if ml else "priors": priors,
        "versions": fit.versions,
    }


def methods(fit: Fit) -> str:
    rules = ", ".join(
        f"{rule.label} ({rule.source})" if rule.source else rule.label for rule in fit.rules
    )
    text = [
        f"We modelled the decision '{fit.decision}' with {rules}, using mesa-reciprocity "
        f"{fit.versions['mesa-reciprocity']}.",
        "Rules were run on each participant's observed history.",
        *_assumptions(fit),
        *_model(fit),
        *(_maximum(fit) if fit.settings["method"] == "ml" else _sampling(fit)),
    ]
    if ours := dict.fromkeys(rule.reconstruction for rule in fit.rules if rule.reconstruction):
        text.append(
            f"Where the sources are silent, these choices are the package's: {' '.join(ours)}"
        )
    return " ".join(text)


def _assumptions(fit: Fit) -> Iterator[str]:
    game, log = fit.game, fit.replay.log
    yield f"The game was {'' if fit.settings['game'] else 'taken to be '}{game.label}."
    remembering = {rule.label: rule for rule in fit.rules if type(rule).learn is not Rule.learn}
    named = any(column in log and log[column].notna().any() for column in ("partner", "group"))
    if not remembering:
        yield "No rule remembered earlier rounds, so the game's `memory` setting had no effect."
        return
    if game.memory == "per-partner" and named:
        yield "A participant kept a separate state for each partner (`memory=per-partner`)."
        for label, rule in remembering.items():
            if rule.personal:
                yield f"Under {label}, all partners shared {' and '.join(rule.personal)}."
    elif game.memory == "shared":
        yield "A participant kept one state for all partners (`memory=shared`)."
    else:
        yield (
            "The log names no partners, so a participant kept one state for all of them, as with "
            "`memory=shared`."
        )
    if log["match"].nunique() > 1:
        kept = " and ".join(label for label, rule in remembering.items() if rule.spans_matches)
        but = f", except for what {kept} carried over" if kept else ""
        yield f"States began afresh in each match{but}."


def _model(fit: Fit) -> Iterator[str]:
    settings = fit.settings
    if settings["where"]:
        yield f"We kept the rows where `{settings['where']}`."
    if settings["score_where"]:
        yield f"Only rows where `{settings['score_where']}` were scored; rules learned from all."
    if "lapse" in fit.priors:
        yield "With a fitted lapse probability, a choice was made at random."
    if fit._model.shares:
        yield (
            "Each participant followed one rule, with one value of any discrete parameter, "
            "throughout; these were summed out of the likelihood."
        )
    if settings["formulas"]:
        yield (
            f"Parameters varied on the logit scale as {'; '.join(settings['formulas'])}. Effects "
            "are differences on each parameter's own scale, with the other terms at their average."
        )
    for key, predictor in fit._model.predictors.items():
        if added := predictor.formula.added:
            yield f"What varied within participants had personal slopes on {key}: {added}."
    if settings["by"]:
        yield f"Each value of {settings['by']} had its own population."


def _maximum(fit: Fit) -> Iterator[str]:
    settings = fit.settings
    starts = fit.diagnostics.get("starts", settings["starts"])
    search = f"the likelihood was maximised by L-BFGS-B from {starts} start{'s' * (starts > 1)}"
    if fit._model.unpooled:
        yield f"Each participant was fitted alone: {search}. We report the median estimate."
    else:
        yield f"Continuous parameters were pooled completely, and {search}."
    if settings["bootstrap"]:
        named = settings["cluster"] and f"whole clusters of participants, by {settings['cluster']}"
        units = settings.get("resampled") or named or "participants"
        yield (
            f"Intervals are the central {percent(fit)} of {settings['bootstrap']:,} bootstrap "
            f"samples of {units}."
        )


def _priors(fit: Fit) -> Iterator[str]:
    model = fit._model
    if borrowed := fit.settings["borrowed"]:
        yield (
            f"The prior was {borrowed['from']}: the distribution of a new study's values, as "
            "estimated from public studies of this game."
        )
    others = [
        f"a {table['name']} distribution for the {_PARTS[part]} of {key}"
        for key, prior in fit.priors.items()
        for part, table in prior.get("distributions", {}).items()
    ]
    if logs := [key for key, prior in fit.priors.items() if "spread_width" in prior]:
        others.append(f"log-normal ones for the standard deviations of {', '.join(logs)}")
    if model.joined:
        others.append(f"one joint normal for the typical values of {', '.join(model.joined)}")
    if any(predictor.pooled for predictor in model.predictors.values()):
        spreads = any(predictor.groups for predictor in model.linear)
        yield (
            "Priors were normal for typical values on the logit scale"
            + ", and half-normal for standard deviations" * spreads
            + f", but for {'; '.join(others)}" * bool(others)
            + "."
        )
    for block in model.blocks:
        yield (
            f"People's effects on {', '.join(block.labels)} were correlated, under an LKJ({ETA:g}) "
            "prior."
        )
    if edits := fit.settings["edits"]:
        yield f"We then edited the PyMC model, adding or changing: {', '.join(edits)}."


def _sampling(fit: Fit) -> Iterator[str]:
    settings, versions = fit.settings, fit.versions
    kinds: dict[str, list[str]] = {}
    for key, predictor in fit._model.predictors.items():
        kinds.setdefault(_POOLED[bool(predictor.own_level), predictor.pooled], []).append(key)
    for text, keys in kinds.items():
        yield text.format(", ".join(keys))
    yield from _priors(fit)
    if settings["prior_only"]:
        yield f"We took {settings['draws']:,} draws from the priors."
        return
    chains = f"We sampled {settings['chains']} chain{'s' * (settings['chains'] > 1)}"
    if settings["sampler"] == "nuts":
        how = (
            f"{chains} of {settings['draws']:,} draws after {settings['tune']:,} of warm-up, with "
            f"NUTS (PyMC {versions['pymc']})"
        )
    else:
        how = (
            f"{chains} by Metropolis within Gibbs, each with {settings['tune']:,} sweeps of "
            f"warm-up and then {fit.diagnostics['sweeps']:,} sweeps, thinned to "
            f"{settings['draws']:,} draws"
        )
    yield f"{how}, and report means and equal-tailed {percent(fit)} intervals."
