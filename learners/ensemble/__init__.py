"""Learn++ and Learn++.MT: ensembles that learn in stages (Erdem, Polikar, Gurgen and Yumusak 2005)."""

from learners.ensemble.estimators import LearnPP, LearnPPMT

__all__ = ["LearnPP", "LearnPPMT"]
