"""What every result can do: be saved, be plotted, and show itself in a notebook."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from .errors import InputError
from .storage import result_folder, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    # Names the module in `reports.pages` that draws it.
    kind: ClassVar[str]
    # A warning may change the conclusion, and is rare. A note only says what was done.
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Each CSV file's stem and contents, the main table first."""
        raise NotImplementedError

    def write(self, folder: Path) -> None:
        for name, table in self.tables().items():
            write_table(table, folder / f"{name}.csv")

    def save(
        self,
        out: Path | str,
        *,
        overwrite: bool = False,
        report: bool = True,
        figures: str | Sequence[str] = (),
    ) -> None:
        """Write the tables, the figures and `report.html` to a folder, whole or not at all.

        Parameters
        ----------
        out : path
            The folder.
        overwrite : bool
            Replace an earlier result of the same kind. Your own files beside it are kept.
        report : bool
            False leaves the report and figures out, which is quicker.
        figures : {"pdf", "svg"} or a list of them
            Formats in which each figure is written besides PNG.

        Examples
        --------
        >>> result.save("results/pilot", figures="pdf")
        """
        if report:
            _reports().save(self, out, overwrite=overwrite, figures=figures)
            return
        if figures:
            raise InputError("figures has no effect with report=False. Leave one of them out.")
        with result_folder(out, overwrite, getattr(self, "kind", None), inputs_of(self)) as folder:
            self.write(folder)
        self.saved()

    def plot(self, name: str | None = None) -> "Figure":
        """Draw a figure of the report.

        Parameters
        ----------
        name : str, optional
            The figure's name, as in the saved folder `figures/`. By default, the main figure.
            An unknown name is answered with the names that this result has.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> result.plot().savefig("main.pdf")
        """
        return _reports().page_of(self).figure(name)

    def saved(self) -> None:
        """Called once the files are in place, to let go of what was kept for resuming."""

    def _repr_html_(self) -> str:
        return _reports().page_of(self).summary_html()

    def __repr__(self) -> str:
        main = next(iter(self.tables().values()))
        table = main.to_string(index=False, max_rows=40, na_rep="", float_format="{:.4g}".format)
        return "\n".join([*(f"Warning: {text}" for text in self.warnings), table])


def inputs_of(result: Result) -> list[Path]:
    """The files that a result was made from, if it names them as `_inputs`. Saving spares them."""
    return list(getattr(result, "_inputs", ()))


def _reports() -> Any:
    """The top layer draws results. It is found by name when a user asks, and no layer needs it."""
    return import_module("..reports.saving", __package__)
