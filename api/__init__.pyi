from .environments import ReciprocityModel as ReciprocityModel
from .inference import check as check
from .inference import compare as compare
from .inference import fit as fit
from .inference import forecast as forecast
from .inference import import_log as import_log
from .inference import load_fit as load_fit
from .inference import pymc_model as pymc_model
from .scenarios import simulate as simulate

__version__: str
