"""From a kind's stored tables to its findings, summary tables, figures and MLflow runs."""
