"""The fixed schema of each Parquet table. docs/reference/results.md explains the columns."""

import pyarrow as pa

from sweeps.common.metrics import METRICS
from sweeps.common.parts import BY_PART

_ID = ("trial_id", pa.string())
_LABELS = pa.list_(pa.string())
_PARTS = pa.list_(pa.float32())

TRIALS = pa.schema(
    [
        _ID,
        ("config", pa.string()),
        ("learner", pa.string()),
        ("params", pa.string()),
        ("features", pa.string()),
        ("variant", pa.string()),
        ("baseline", pa.string()),
        ("order_id", pa.string()),
        ("order_source", pa.string()),
        ("start", pa.int32()),
        ("repeat", pa.int32()),
        ("class_order", _LABELS),
        ("task_sizes", pa.list_(pa.int32())),
        ("status", pa.string()),
        ("message", pa.string()),
        ("seconds", pa.float64()),
        ("n_samples", pa.int64()),
        *((name, pa.float64()) for name in METRICS),
        ("traceback", pa.string()),
        ("domain_order", _LABELS),
        *((column, _PARTS) for column in BY_PART.values()),
    ]
)
CURVES = pa.schema(
    [
        _ID,
        ("n_samples", pa.int32()),
        ("n_classes", pa.int32()),
        ("step", pa.int32()),
        ("error_all", pa.float64()),
        ("error_seen", pa.float64()),
        ("error_prequential", pa.float64()),
        ("score", pa.float64()),
    ]
)
CLASS_SCORES = pa.schema(
    [
        _ID,
        ("step", pa.int32()),
        ("label", pa.string()),
        ("n_test", pa.int32()),
        ("accuracy", pa.float64()),
        ("lost_to", pa.string()),
    ]
)
DOMAIN_SCORES = pa.schema(
    [
        _ID,
        ("step", pa.int32()),
        ("domain", pa.string()),
        ("n_test", pa.int32()),
        ("accuracy", pa.float64()),
        ("score", pa.float64()),
    ]
)
TASK_SCORES = pa.schema([_ID, ("step", pa.int32()), ("task", pa.int32()), ("accuracy", pa.float64())])
TIMINGS = pa.schema([_ID, ("n_samples", pa.int32()), ("seconds_per_sample", pa.float64())])
LOGGED = pa.schema([_ID, ("step", pa.int64()), ("name", pa.string()), ("value", pa.float64())])
SUBSET_SCORES = pa.schema([_ID, ("bitmask", pa.int64()), ("n_classes", pa.int32()), ("error", pa.float64())])
PICKS = pa.schema(
    [_ID, ("start", pa.int32()), ("class_order", _LABELS), ("gain_by_part", _PARTS), ("usual_variance", pa.float64())]
)

SEARCH = pa.schema(
    [
        _ID,
        ("run", pa.int32()),
        ("phase", pa.string()),
        ("draw", pa.int32()),
        ("class_order", _LABELS),
        ("status", pa.string()),
        ("message", pa.string()),
        ("avg_incremental_accuracy", pa.float64()),
        ("final_error", pa.float64()),
        ("domain_order", _LABELS),
        ("avg_accuracy_all_domains", pa.float64()),
        ("mean_error", pa.float64()),
        ("avg_score", pa.float64()),
        ("final_score", pa.float64()),
    ]
)
SEARCH_MODEL = pa.schema([_ID, ("old_label", pa.string()), ("new_label", pa.string()), ("share", pa.float64())])
PREFIX_SCORES = pa.schema([_ID, ("n_samples", pa.int32()), ("score", pa.float64()), ("score_by_part", _PARTS)])
ROW_ORDERS = pa.schema([_ID, ("rows", pa.list_(pa.int32()))])

STAGES = pa.schema([_ID, ("stage", pa.int32()), ("accuracy", pa.float64()), ("n_estimators", pa.int32())])
MEMBERS = pa.schema([_ID, ("stage", pa.int32()), ("n_estimators", pa.int32()), ("accuracy", pa.float64())])
TUNING = pa.schema(
    [
        _ID,
        ("C", pa.float64()),
        ("sigma", pa.float64()),
        ("gamma", pa.float64()),
        ("accuracy", pa.float64()),
        ("chosen", pa.bool_()),
        ("setting", pa.string()),
        ("is_own", pa.bool_()),
        ("n_runs", pa.int32()),
        ("message", pa.string()),
    ]
)

_BOUNDS = [("knn_error", pa.float64()), ("lower", pa.float64()), ("upper", pa.float64())]
_SETTING = [_ID, ("features", pa.string()), ("k", pa.int32())]
SUBSETS = pa.schema([*_SETTING, ("classes", _LABELS), ("n_classes", pa.int32()), ("bitmask", pa.int64()), *_BOUNDS])
SAMPLE_BOUNDS = pa.schema([*_SETTING, ("n_rows", pa.int32()), *_BOUNDS])
CURRICULA = pa.schema(
    [
        *_SETTING,
        ("method", pa.string()),
        ("proven", pa.bool_()),
        ("n_initial", pa.int32()),
        ("increment", pa.int32()),
        ("initial", _LABELS),
        ("added", _LABELS),
        ("n_ties", pa.int64()),
        ("initial_bound", pa.float64()),
        ("step_bounds", pa.list_(pa.float64())),
        ("total", pa.float64()),
    ]
)

SCHEMAS = {
    "trials": TRIALS,
    "curves": CURVES,
    "class_scores": CLASS_SCORES,
    "domain_scores": DOMAIN_SCORES,
    "task_scores": TASK_SCORES,
    "timings": TIMINGS,
    "logged": LOGGED,
    "subset_scores": SUBSET_SCORES,
    "picks": PICKS,
    "search": SEARCH,
    "search_model": SEARCH_MODEL,
    "row_orders": ROW_ORDERS,
    "prefix_scores": PREFIX_SCORES,
    "stages": STAGES,
    "members": MEMBERS,
    "tuning": TUNING,
    "subsets": SUBSETS,
    "sample_bounds": SAMPLE_BOUNDS,
    "curricula": CURRICULA,
}
