"""What the report of a what-if says of the evidence for its players."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ...scenarios.departures import some
from ...scenarios.sweep import WhatIf
from .whatif_words import headline, listed

if TYPE_CHECKING:
    from ...scenarios.model_error import ModelError


def caveat(result: WhatIf) -> str:
    """The report's first words, where no evidence speaks for the result or against it."""
    if not result.untested:
        return ""
    whole = pd.isna(headline(result)["model_error"])
    return (
        f"{'This result' if whole else 'Part of this result'} is about these rules, and not about "
        f"people: nothing has tested them {listed(result.untested, 'or')}. "
    )


def evidence(result: WhatIf) -> str:
    """What the intervals allow for, and how far the scenario lies from what was tested."""
    if (error := result._error) is None:
        return ""
    fits = result.conditions[0].sources.fits
    sentences = [*_of_studies(error), *_of_track_record(error)]
    sentences += [
        f"The fit '{name}' has no bootstrap, so the intervals leave out its own uncertainty."
        for name, fit in fits.items()
        if fit.settings["method"] == "ml" and not fit.settings["bootstrap"]
    ]
    if fits and not error.tested and not error.responses:
        sentences.append(
            "`reciprocity forecast` can measure a fit's error, for the scenario's `track_record`."
        )
    return " ".join(sentences)


def _of_studies(error: "ModelError") -> Iterator[str]:
    from ...inference.evidence.allowances import IGNORED, MEASURED, UNTESTED

    for name, responses in error.responses.items():
        ignored, untested, measured = (
            [kind for kind in responses if responses[kind] == known]
            for known in (IGNORED, UNTESTED, MEASURED)
        )
        failings = [f"cannot respond as people do to {listed(ignored, 'or')}"] if ignored else []
        failings += [f"has an untested response to {listed(untested, 'and')}"] if untested else []
        if failings:
            yield (
                f"The rule of {name} {', and '.join(failings)}, so the intervals allow for as much "
                "as such changes moved people in public studies. A fit without --rule borrows "
                "its response from those."
            )
        if measured or not name.startswith("the fit"):
            evidence = next(filter(None, error.evidence))
            record = evidence.summary().iloc[0]
            unseen = (
                "with its study left out"
                if len(evidence.studies) > 1
                else "from the rest of one study"
            )
            yield (
                f"The rules behind {name} forecast {record.treatments} published treatments, "
                f"each {unseen}, and missed {record.statistic} by {record.mae:.2g} "
                "on average. The intervals allow for such errors."
            )
        elif not responses and not error.tested:
            yield (
                f"In all that public studies varied, this design is that of the log of {name}, "
                "so no error is added. `reciprocity check` shows how well the agents replay that."
            )
    if error.responses and (outside := error.outside):
        yield f"The scenario lies outside those studies. {some(outside, ' ')}"


def _of_track_record(error: "ModelError") -> Iterator[str]:
    if (tested := error.tested) is None:
        return
    for name, record in tested.records.items():
        misses = [f"{statistic} by {miss:.2g}" for statistic, miss in record.mae.items()]
        yield (
            f"In {record.conditions} conditions that it had not seen, the fit '{name}' missed "
            f"{listed(misses, 'and')} on average, and the intervals allow for that."
        )
    if outside := tested.outside():
        yield f"This scenario lies outside them: {some(outside, '; ')}."
