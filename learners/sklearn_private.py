"""All that we use of scikit-learn beyond its documented interface: its declared constraints on parameters."""

from typing import Any

from sklearn.utils._param_validation import HasMethods, Interval, InvalidParameterError, StrOptions

__all__ = ["HasMethods", "Interval", "InvalidParameterError", "StrOptions", "validate_parameters"]


def validate_parameters(estimator: Any) -> None:
    """Raise if a parameter breaks the estimator's `_parameter_constraints`, where it declares any."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
