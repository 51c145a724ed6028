"""`reciprocity fit`."""

from pathlib import Path
from typing import Any

import click

from . import common
from .importing import read_with_options, reading_options


def _pooling(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> Any:
    pairs = (item.rpartition("=") for item in items)
    each = {name.strip() or "all": kind.strip() for name, _, kind in pairs}
    return each if each.keys() - {"all"} else each.get("all", "partial")


def _count(flag: str, least: int, text: str) -> Any:
    return click.option(flag, type=click.IntRange(least), help=text)


@click.command("fit")
@click.argument("files", nargs=-1, required=True, metavar="LOG...", type=click.Path(path_type=Path))
@click.option(
    "--rule",
    "rules",
    multiple=True,
    metavar="RULE",
    help="name or name:key=value; key=fit frees a parameter. Several make a mixture.  "
    "[default: the game's own, starting from lab-people]",
)
@click.option("--game", metavar="GAME", help="The game, for rules that need its payoffs or noise.")
@click.option("--decision", metavar="NAME", help="Which decision to fit, where that is in doubt.")
@click.option(
    "--formula",
    "formulas",
    multiple=True,
    metavar="FORMULA",
    help="How a parameter varies, as in 'reference ~ proposer + (1|choice_set)'.",
)
@click.option(
    "--prior",
    "priors",
    multiple=True,
    metavar="PRIOR",
    help="Change a prior, as in alpha:typical=0.3,width=1,spread=0.5.",
)
@click.option("--by", metavar="COLUMN", help="Fit a population for each value.")
@click.option(
    "--pooling",
    multiple=True,
    callback=_pooling,
    metavar="[PARAMETER=]KIND",
    help="partial, complete or none.  [default: partial]",
)
@click.option(
    "--correlated",
    multiple=True,
    callback=lambda context, option, names: "all" in names or list(names) or False,
    metavar="PARAMETER",
    help="Let people's values of these parameters covary. `all` names every one.",
)
@click.option("--where", metavar="QUERY", help="Drop all other rows, as in 'match > 3'.")
@click.option("--score-where", metavar="QUERY", help="Learn from all rows, but score only these.")
@click.option(
    "--method",
    type=click.Choice(["bayes", "ml"]),
    default="bayes",
    show_default=True,
    help="ml is maximum likelihood: one estimate for all, or with --pooling none, one each.",
)
@click.option("--prior-only", is_flag=True, help="Show what the priors alone predict.")
@click.option(
    "--sampler",
    type=click.Choice(["gibbs", "nuts"]),
    help="nuts is PyMC's, as a cross-check.  [default: gibbs]",
)
@_count("--draws", 10, "Per chain.  [default: until the diagnostics pass; with nuts, 1000]")
@_count("--tune", 10, "Warm-up steps per chain.  [default: 500]")
@_count("--chains", 1, "Independent runs of the sampler.  [default: 4]")
@click.option(
    "--target-accept",
    type=float,
    help="Of nuts. Higher takes smaller steps, against divergences.  [default: 0.85]",
)
@_count("--starts", 1, "Starting points of --method ml.  [default: 10]")
@_count("--bootstrap", 0, "Resamples for the intervals of --method ml.  [default: 200]")
@click.option(
    "--cluster",
    metavar="COLUMN",
    help="A column whose values --method ml resamples.  [default: people who met each other]",
)
@common.interval
@click.option("--cores", type=click.IntRange(1), help="Cores to use.  [default: all cores]")
@click.option("--progress/--no-progress", default=True, help="Show a progress bar.")
@common.seed
@common.output("fit")
@reading_options
def command(files: tuple[Path, ...], out: Path, overwrite: bool, **options: Any) -> None:
    """Fit decision rules to a log."""

    def compute() -> Any:
        from ..agents.rules.registry import make_rule
        from ..inference.estimation.fitting import Interrupted, fit

        # A misspelt rule should not wait for a large file.
        options["rules"] = [make_rule(rule) for rule in options["rules"]]
        # A file that needs reading options could not be read again without them.
        plain = not any(value for key, value in options.items() if key.startswith("read_"))
        log = read_with_options(files, options).log
        try:
            result = fit(log, **options)
        except Interrupted as stopped:
            result = stopped.fit
        return result.of_log(files[0] if plain and len(files) == 1 else None)

    common.deliver(compute, out, overwrite)
