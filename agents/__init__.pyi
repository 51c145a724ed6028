import mesa_reciprocity.runtime.errors as _errors

from . import ops as ops
from . import rules as rules
from .assignment import Assignment as Assignment
from .assignment import RuleSource as RuleSource
from .assignment import Seats as Seats
from .assignment import Varying as Varying
from .decisions import ACCEPT as ACCEPT
from .decisions import CONTRIBUTE as CONTRIBUTE
from .decisions import COOPERATE as COOPERATE
from .decisions import LINK as LINK
from .decisions import OFFER as OFFER
from .decisions import PROPOSE as PROPOSE
from .decisions import PUNISH as PUNISH
from .decisions import THRESHOLD as THRESHOLD
from .decisions import Decision as Decision
from .decisions import Fields as Fields
from .mesa_agent import ReciprocityAgent as ReciprocityAgent
from .parameters import Discrete as Discrete
from .parameters import Option as Option
from .parameters import Prior as Prior
from .parameters import Real as Real
from .player.player import Player as Player
from .python_player import PythonPlayer as PythonPlayer
from .rule import Rule as Rule
from .rules.registry import list_rules as list_rules
from .rules.registry import make_rule as make_rule

InputError = _errors.InputError
ResultWarning = _errors.ResultWarning
