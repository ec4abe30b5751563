"""Did the learners know anything of rows that they had not been given?"""

import json

from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis

TABLES = ("class_scores",)


def answer(study: Study) -> Analysis:
    settings = [json.loads(features) for features in {cohort.features for cohort in study.cohorts}]
    spec = study.spec.get("features", {})
    asked_for_all = "all" in spec.get("grid", {}).get("fit", [spec.get("fit")])
    has_rows = study.stored.manifest.data.n_rows > 0
    fitted_on_all = [
        steps
        for steps in settings
        if "fit" not in steps and (steps.get("scale", "none") != "none" or "pca" in steps or asked_for_all)
    ]
    if not (fitted_on_all and has_rows):
        return Analysis()
    caution = (
        'Features were fitted on all training rows (features.fit = "all"), so each learner had the means, scales and '
        "components of rows that it had not been given yet."
    )
    return Analysis(cautions=[caution])
