"""Neural networks, and the field's methods against forgetting, on one training loop. Training them needs torch."""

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

__all__ = [
    "ERACE",
    "Backbone",
    "BackboneNearestMean",
    "DERPlusPlus",
    "ExperienceReplay",
    "FeCAM",
    "GDumb",
    "ICaRL",
    "Joint",
    "LwF",
    "NeuralNetwork",
    "OnlineEWC",
    "RanPAC",
]
