"""The default policy: a fitted predictor rates every candidate box, and a few rules act on its prediction."""

from cocolot.fusion.guarded.policy import GuardedSettings

__all__ = ["GuardedSettings"]
