"""Networks as scikit-learn estimators, for pipelines, searches and cross-validation."""

from potatolemon.support.extras import require

require("sklearn", "sklearn")

from potatolemon.estimators.predictors import NetworkClassifier, NetworkRegressor  # noqa: E402

__all__ = ["NetworkClassifier", "NetworkRegressor"]
