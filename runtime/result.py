"""What every result can do: be saved as tables, and show itself in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import ClassVar

import pandas as pd

from .storage import result_folder, write_table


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

    def save(self, out: Path | str, *, overwrite: bool = False) -> None:
        """Write the result's files. `reports.save` adds the report and figures."""
        with result_folder(out, overwrite, getattr(self, "kind", None), inputs_of(self)) as folder:
            self.write(folder)
        self.saved()

    def saved(self) -> None:
        """Called once the files are in place, to let go of what was kept for resuming."""

    def _repr_html_(self) -> str:
        notes = "".join(f"<p><b>Warning.</b> {escape(text)}</p>" for text in self.warnings)
        main = next(iter(self.tables().values()))
        return notes + main.to_html(
            index=False, max_rows=40, na_rep="", float_format="{:.4g}".format
        )

    def __repr__(self) -> str:
        main = next(iter(self.tables().values()))
        table = main.to_string(index=False, max_rows=40, na_rep="", float_format="{:.4g}".format)
        return "\n".join([*(f"Warning: {text}" for text in self.warnings), table])


def inputs_of(result: Result) -> list[Path]:
    """The files that a result was made from, if it names them as `_inputs`. Saving spares them."""
    return list(getattr(result, "_inputs", ()))
