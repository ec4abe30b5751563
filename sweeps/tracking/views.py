"""Saved views of the runs table. Without one, MLflow folds the runs under their sweep and shows no metric."""

import json
from collections.abc import Iterable, Mapping

from sweeps.tracking.records import Record, metric_key

TAG = "mlflow.sharedViewState."
SUPERSEDED = "superseded_by"  # on the runs of a sweep whose folder now holds another
RANK = "rank"  # a tag, so that it can change without outdating its run
_HIDDEN_ROLES = ("trial", "best", "worst")
_OURS = "sweep-"
_MOST_KEPT = 20
_MOST_LOGGED = 4
_CURVES = ("error", "error_std", "score", "score_std", "accuracy_by_members", "bound")
_PARAMS = ("setting", "tuned", "recommended")
_METRICS = (
    "avg_accuracy_all_domains",
    "avg_incremental_accuracy",
    "prequential_error",
    "mean_error",
    "final_accuracy",
    "avg_balanced_accuracy",
    "avg_macro_f1",
    "deployed_accuracy",
    "avg_score",
    "final_score",
    "forgetting",
    "task_aware_accuracy",
    "order_matters",
    "sensitivity",
    "knn_error",
    "bayes_lower",
    "bayes_upper",
    "curriculum_total",
)

# What failed, the final accuracy, and each kind's score.
_HEADLINES = (
    "n_failed",
    "final_accuracy",
    "mean_error",
    "avg_incremental_accuracy",
    "avg_accuracy_all_domains",
    "prequential_error",
    "knn_error",
)


def view_key(sweep_id: str) -> str:
    return f"{_OURS}{sweep_id}"


def sweep_view(sweep_id: str, name: str, created: int, records: list[Record]) -> str:
    """The configurations of one sweep from the best to the worst, and then its named orders."""
    metrics = [key for key in _METRICS if any(key in record.metrics for record in records)]
    if "avg_incremental_accuracy" in metrics and "mean_error" in metrics:
        metrics.remove("mean_error")
    lacking = [key for key in ("n_failed", "n_missing") if any(record.metrics.get(key) for record in records)]
    columns = [f"tags.`{RANK}`", *(f"metrics.`{key}`" for key in (*lacking, *metrics))]
    columns += [f"params.`{key}`" for key in _PARAMS if any(key in record.params for record in records)]
    curves = [key for key in _CURVES if any(key in record.curves for record in records)]
    logged = {metric_key(key) for record in records for key in record.curves if key.startswith("logged.")}
    curves += sorted(logged)[:_MOST_LOGGED]
    where = " AND ".join([f"tags.sweep_id = '{sweep_id}'", *(f"tags.role != '{role}'" for role in _HIDDEN_ROLES)])
    return _view(name, created, where, columns, curves, {"orderByKey": f"tags.`{RANK}`", "orderByAsc": True})


def all_sweeps_view() -> str:
    """The configurations of every sweep in the experiment."""
    columns = [f"params.`{key}`" for key in ("sweep", "dataset", "setting")]
    columns += [f"metrics.`{key}`" for key in _HEADLINES]
    where = f"tags.role = 'configuration' AND tags.{SUPERSEDED} IS NULL"
    order = {"orderByKey": "attributes.`created`"}  # the default by its other name, under which runs are not folded
    return _view("All sweeps", 0, where, [*columns, "tags.`results`"], ["error"], order)


def _view(
    name: str, created: int, where: str, columns: list[str], curves: list[str], order: Mapping[str, object]
) -> str:
    state = {
        "searchFilter": where,
        **order,
        "selectedColumns": columns,
        "columnOrder": columns,
        "compareRunSections": [
            {"uuid": "curves", "name": "Curves", "display": True, "isReordered": True, "columns": 1}
        ],
        "compareRunCharts": [_chart(key) for key in curves],
        "isAccordionReordered": True,
    }
    return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})


def _chart(key: str) -> dict[str, object]:
    axes = {"xAxisKey": "step", "xAxisScaleType": "linear", "yAxisKey": "metric", "scaleType": "linear"}
    return {"uuid": key, "type": "LINE", "metricKey": key, "metricSectionId": "curves", "lineSmoothness": 0, **axes}


def surplus_views(tags: dict[str, str]) -> Iterable[str]:
    """The tags of our oldest views. The UI lists all views, and limits their number."""
    ours = [key for key in tags if key.startswith(TAG + _OURS)]
    return sorted(ours, key=lambda key: json.loads(tags[key])["createdAt"])[:-_MOST_KEPT]
