"""What is known of a log while it is being read."""

import warnings
from dataclasses import dataclass, field

from ...environments.games import Game
from ...environments.logs.cells import Places
from ...environments.logs.columns import REQUIRED
from ...environments.logs.tables import TextTable, name_key
from ...runtime.errors import InputError, ResultWarning
from .options import Options


@dataclass
class Reading:
    options: Options
    game: Game | None
    layout: str = "table"
    tables: list[TextTable] = field(default_factory=list)
    # Tables of which every row is left out.
    unread: list[TextTable] = field(default_factory=list)
    places: Places = field(default_factory=Places)
    # Where each of the log's columns came from.
    sources: dict[str, str] = field(default_factory=dict)
    # How it was read, and what was changed or noticed in it.
    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def states(self, column: str) -> bool:
        """Whether the file or an option gives this column, as opposed to its default."""
        return column in self.sources or column in map(name_key, self.options.constants)

    @property
    def is_log(self) -> bool:
        """Whether the table has the columns of every log that this package writes, and no others
        stand in for them. Whatever was asked when such a log was made has been answered."""
        names = ("session", "match", *REQUIRED)
        own = all(self.sources.get(name) == name for name in names)
        return own and not (self.options.yes or self.options.no or self.options.amounts)

    def no_decisions(self) -> InputError:
        tables = [*self.tables, *self.unread]
        reasons = {reason for table in tables for reason in table.left_out}
        why = f" Rows were left out: {'; '.join(sorted(reasons))}." if reasons else ""
        return InputError(f"{tables[0].source} has no decisions.{why} Check the file.")

    def ask(self, question: str) -> None:
        """Refuse what can be read in two ways. A stored log must still open, so it is warned of."""
        if not self.is_log:
            raise InputError(question)
        self.warnings.append(question)
        warnings.warn(question, ResultWarning, stacklevel=2)
