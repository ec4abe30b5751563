"""Shows results in MLflow. Parquet is the record: everything here derives from it and can be logged again."""

from sweeps.tracking.address import resolve_uri
from sweeps.tracking.tracker import Tracked, Tracker

__all__ = ["Tracked", "Tracker", "resolve_uri"]
