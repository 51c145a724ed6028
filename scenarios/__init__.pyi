from .conditions import Condition as Condition
from .evolving import evolve as evolve
from .recovery import Recovery as Recovery
from .recovery import recover as recover
from .scenario import Scenario as Scenario
from .scenario import load_scenario as load_scenario
from .sweep import WhatIf as WhatIf
from .sweep import simulate as simulate
