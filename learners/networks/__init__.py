"""Neural networks, and the field's methods against forgetting, on one training loop. Training them needs torch."""

import importlib
from typing import TYPE_CHECKING

from learners.networks.estimator import NeuralNetwork
from learners.networks.methods.der import DERPlusPlus
from learners.networks.methods.er import ExperienceReplay
from learners.networks.methods.er_ace import ERACE
from learners.networks.methods.ewc import OnlineEWC
from learners.networks.methods.fecam import FeCAM
from learners.networks.methods.gdumb import GDumb
from learners.networks.methods.icarl import ICaRL
from learners.networks.methods.joint import Joint
from learners.networks.methods.lwf import LwF
from learners.networks.methods.nearest_mean import BackboneNearestMean
from learners.networks.methods.ranpac import RanPAC
from learners.pretrained.backbone import Backbone

if TYPE_CHECKING:
    from learners.networks.batches import Batch
    from learners.networks.network import Network
    from learners.networks.state import State, Task

_MODULES_WITH_TORCH = {"Batch": "batches", "Network": "network", "State": "state", "Task": "state"}
__all__ = [
    "ERACE",
    "Backbone",
    "BackboneNearestMean",
    "Batch",
    "DERPlusPlus",
    "ExperienceReplay",
    "FeCAM",
    "GDumb",
    "ICaRL",
    "Joint",
    "LwF",
    "Network",
    "NeuralNetwork",
    "OnlineEWC",
    "RanPAC",
    "State",
    "Task",
]


def __getattr__(name: str) -> type:
    """The arguments of a method's hooks need torch, so they are imported on first use."""
    if name not in _MODULES_WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES_WITH_TORCH[name]}"), name)
