"""One sweep's life: check, reconcile, execute, report and track."""
