"""The built-in rules. The named cases, such as `tft`, come from `make_rule`."""

from .amounts import FixedAmount, Imitate, PooledThreshold, TrackLowest, TrialAndError
from .automata import Automaton
from .baselines import AlwaysAccept, AlwaysGenerous, AlwaysReject, AlwaysSelfish, Coin, Random
from .contributions import ConditionalContributor, FreeRider, Punisher
from .cox import CoxProposer, CoxResponder, SelfRegarding
from .cumulative import Cure, HardMajority, SoftMajority
from .experience import IrlSg
from .fairness import BayesianNorm, FehrSchmidt, Logit, MinimumOffer, NormLearning
from .institutions import PeerPunisher, PeerRewarder, ResponsiveContributor
from .learning import BestResponse, BushMosteller, Ewa, LogitResponse, QLearning, RothErev
from .linking import Linker
from .memory import AllOrNone, ContriteTft, GroupMemoryOne, MemoryN, MemoryOne, Moody
from .offers import CoxOfferer, OfferAdjuster, OfferOptimiser
from .reciprocator import Reciprocator
from .trust import CoxTrustee, FehrSchmidtTrustee, ShareReturner, TrustLearner

__all__ = [
    "Cure",
    "SoftMajority",
    "HardMajority",
    "MemoryOne",
    "MemoryN",
    "GroupMemoryOne",
    "AllOrNone",
    "Automaton",
    "ContriteTft",
    "Moody",
    "IrlSg",
    "Reciprocator",
    "CoxResponder",
    "CoxProposer",
    "SelfRegarding",
    "NormLearning",
    "BayesianNorm",
    "FehrSchmidt",
    "Logit",
    "MinimumOffer",
    "OfferAdjuster",
    "OfferOptimiser",
    "CoxOfferer",
    "TrustLearner",
    "ShareReturner",
    "CoxTrustee",
    "FehrSchmidtTrustee",
    "RothErev",
    "QLearning",
    "Ewa",
    "BestResponse",
    "LogitResponse",
    "BushMosteller",
    "Imitate",
    "TrialAndError",
    "FixedAmount",
    "PooledThreshold",
    "TrackLowest",
    "ResponsiveContributor",
    "PeerPunisher",
    "PeerRewarder",
    "ConditionalContributor",
    "Punisher",
    "FreeRider",
    "Linker",
    "Random",
    "Coin",
    "AlwaysAccept",
    "AlwaysReject",
    "AlwaysGenerous",
    "AlwaysSelfish",
]
