"""Saved views of the runs table. Without one, MLflow folds the runs under their sweep and shows no metric."""

import json
from collections.abc import Iterable

from sweeps.tracking.records import Record, metric_key

TAG = "mlflow.sharedViewState."
SUPERSEDED = "superseded_by"  # on the runs of a sweep whose folder now holds another
_OURS = "sweep-"
_MOST_KEPT = 20
_MOST_LOGGED = 4
_CURVES = ("error", "error_std", "accuracy_by_members", "bound")
_METRICS = (
    "final_error",
    "mean_error",
    "sensitivity",
    "avg_incremental_accuracy",
    "avg_accuracy_all_domains",
    "order_matters",
    "gain",
    "forgetting",
    "task_aware_accuracy",
    "prequential_error",
    "knn_error",
    "bayes_lower",
    "bayes_upper",
    "curriculum_total",
)

# Each kind's score, and the final error.
_HEADLINES = (
    "final_error",
    "mean_error",
    "avg_incremental_accuracy",
    "avg_accuracy_all_domains",
    "prequential_error",
    "knn_error",
)


def view_key(sweep_id: str) -> str:
    return f"{_OURS}{sweep_id}"


def sweep_view(sweep_id: str, name: str, created: int, records: list[Record]) -> str:
    """The runs of one sweep, with the metrics that it has."""
    metrics = [key for key in _METRICS if any(key in record.metrics for record in records)]
    columns = [f"metrics.`{key}`" for key in metrics]
    if any("setting" in record.params for record in records):  # the column of names cuts off what a grid varies
        columns.insert(0, "params.`setting`")
    curves = [key for key in _CURVES if any(key in record.curves for record in records)]
    logged = {metric_key(key) for record in records for key in record.curves if key.startswith("logged.")}
    curves += sorted(logged)[:_MOST_LOGGED]
    return _view(name, created, f"tags.sweep_id = '{sweep_id}' AND tags.role != 'trial'", columns, curves)


def all_sweeps_view() -> str:
    """The configurations of every sweep in the experiment."""
    columns = [f"params.`{key}`" for key in ("sweep", "dataset", "setting")]
    columns += [f"metrics.`{key}`" for key in _HEADLINES]
    return _view("All sweeps", 0, f"tags.role = 'configuration' AND tags.{SUPERSEDED} IS NULL", columns, ["error"])


def _view(name: str, created: int, where: str, columns: list[str], curves: list[str]) -> str:
    state = {
        "searchFilter": where,
        "orderByKey": "attributes.`created`",  # the default order by its other name, under which runs are not folded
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
