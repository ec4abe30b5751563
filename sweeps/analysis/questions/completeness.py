"""Did all planned trials finish? MLflow shows that as each run's status, and ranks the unfinished last."""

from collections import Counter

import pandas as pd

from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Outcome, Run

TABLES = ()


def answer(study: Study) -> Analysis:
    manifest = study.stored.manifest
    trials = study.stored.trials[["config", "status", "message"]]
    by_config = dict(iter(trials.groupby("config")))
    outcomes = {
        config: _outcome(by_config.get(config, trials[:0]), manifest.n_planned_by_config.get(config, 0))
        for config in manifest.configs
    }
    ranked = [cohort for ranking in study.rankings for cohort in ranking]
    ranked += [cohort for cohort in study.cohorts if cohort not in ranked]
    ranked.sort(key=lambda cohort: outcomes[cohort.config].status != "FINISHED")
    runs = [cohort.run(outcome=outcomes[cohort.config], rank=rank) for rank, cohort in enumerate(ranked, 1)]
    n_finished = Counter(trials["config"][trials["status"] == "ok"])
    for config, outcome in outcomes.items():
        if outcome.status != "FINISHED" and not n_finished[config]:
            runs.append(Run(name=config, config=config, role="configuration", outcome=outcome, rank=len(runs) + 1))
    for run in runs:
        if run.outcome.status != "FINISHED":
            run.metrics |= {"n_failed": run.outcome.n_failed, "n_missing": run.outcome.n_missing}
    return Analysis(runs=runs, outcome=_outcome(trials, manifest.n_planned))


def _outcome(trials: pd.DataFrame, n_planned: int) -> Outcome:
    messages = trials["message"][trials["status"] != "ok"].fillna("")
    return Outcome(
        n_planned=max(n_planned, len(trials)),
        n_failed=len(messages),
        n_missing=max(0, n_planned - len(trials)),
        first_failure=messages.iloc[0] if len(messages) else "",
    )
