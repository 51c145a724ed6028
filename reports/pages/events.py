"""The report on `events`."""

from matplotlib.figure import Figure

from ...inference.imaging.events import Events, modulator_correlations
from ..page import Page, Plate, Table
from ..style import panels, styled


@styled
def plot_events(events: Events) -> Figure:
    """Each modulator over the first run."""
    trials, names = events.trials, events.settings["modulators"]
    first = trials[trials.file == trials.file.iloc[0]]
    figure, axes = panels(len(names), columns=1, size=(8, 2.1), sharex=True)
    for axis, name in zip(axes, names, strict=True):
        for kind, rows in first.dropna(subset=name).groupby("trial_type"):
            axis.plot(rows.onset, rows[name], "o", label=kind)
        axis.set_ylabel(name)
    axes[0].set_title(first.file.iloc[0].rpartition("/")[2])
    axes[-1].set_xlabel("onset (s)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def page(events: Events) -> Page:
    trials, settings = events.trials, events.settings
    names = settings["modulators"]
    counts = trials.groupby("trial_type").size().rename("trials").reset_index()
    tables = [
        Table("Trial types", counts, "Missed and unfitted ones have no modulators.", "trials.csv")
    ]
    if len(correlations := modulator_correlations(trials, names)):
        tables.append(Table("Correlations", correlations, "Absolute, within each run."))
    centring = "as they are" if settings["wide"] else "centred within each run and trial type"
    return Page(
        title="BIDS events with model-based modulators",
        finding=f"{len(trials):,} trials are in {trials.file.nunique():,} event files, modulated "
        f"by {', '.join(names)}.",
        verdict="A modulator is only as good as its rule: check the fit before you use it.",
        experiment=events.experiment,
        plates=[Plate("modulators", plot_events(events), "The first run, before centring.")],
        tables=tables,
        repeat={name: settings[name] for name in settings if name not in ("from_log", "columns")},
        methods=f"{_origins(events)} They were entered {centring}, and were not orthogonalised.",
    )


def _origins(events: Events) -> str:
    logged = events.settings.get("from_log", [])
    fitted = [modulator for modulator in events.settings["modulators"] if modulator not in logged]
    sentences = []
    if fitted:
        errors = any("prediction_error" in name for name in fitted)
        sentences.append(
            f"Parametric modulators ({', '.join(fitted)}) came from a fit of "
            f"{' + '.join(events.settings['rules'])}. Each is the value before the choice"
            f"{' or, for a prediction error, at the outcome' * errors}, given the participant's "
            "own history, averaged over the fit's draws."
        )
    if logged:
        sentences.append(f"Modulators taken from the log were {', '.join(logged)}.")
    return " ".join(sentences)
