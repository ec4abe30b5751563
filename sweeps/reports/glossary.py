"""The terms of a report, each explained in the part of the page where it first appears."""

import re
from collections.abc import Iterable

from sweeps.analysis.summary import Analysis

# A pattern that finds the term, and the sentence that explains it.
_TERMS = {
    "average incremental accuracy": "Average incremental accuracy is the mean, over the steps, of the accuracy on the "
    "test rows of all that has been taught so far.",
    "average accuracy on all domains": "Average accuracy on all domains is the mean, over the steps, of the accuracy "
    "on the test rows of every domain, taught or not.",
    "mean error": "Mean error is the test error, averaged over all the times that it was scored during training. It is "
    "lower for a learner that gets good sooner.",
    "prequential error": "Prequential error is the share of training rows that were predicted wrongly just before they "
    "were learnt.",
    "final (accuracy|error)": "Final accuracy is the share of all test rows classified correctly at the end of "
    "training. Final error is the rest.",
    "balanced accuracy": "Balanced accuracy is the mean of the classes' own final accuracies, so that a rare class "
    "counts as much as a common one.",
    "macro F1": "Macro F1 is the mean over the classes of F1, the harmonic mean of a class's precision and recall.",
    "average (balanced accuracy|macro F1)": "Average balanced accuracy is that measure's mean during training, on the "
    "rows that the plain score counts. Average macro F1 is the same for macro F1.",
    "(average|final) score": "A score is the mean of those that your function gives for the target. The final score is "
    "that after the last step, and the average score its mean over the scored steps.",
    "deployed accuracy": "Deployed accuracy is the accuracy on the classes of the first step, averaged over the "
    "later steps.",
    "task-aware accuracy": "Task-aware accuracy is the final accuracy when the learner is told each test row's task, "
    "and chooses only among that task's classes.",
    "forgetting": "Forgetting is how far earlier tasks end below their own best accuracy, on average. Where "
    "every order gives the same model, that is only because more classes compete.",
    "backward transfer": "Backward transfer is how much earlier tasks have gained by the end, since just after they "
    "were taught. It is negative where they lose.",
    "forward transfer": "Forward transfer is how much better than guessing a domain is classified just before it is "
    "taught. Where no classes are named, guessing counts as a score of 0.",
    r"\d points": "A point is a percentage point.",
    "95% interval": "A 95% interval is a range that holds the true value in 19 of 20 such studies.",
    "bayes error": "The Bayes error is the least error that any classifier could reach on these features. Its bounds "
    "are estimated from how often a row's k nearest neighbours (kNN) have another class.",
    r"optimal\b(?!-cv)": "The order optimal keeps the classes so far easiest to tell apart, by their nearest "
    "neighbours among the training rows.",
    r"greedy\b(?!-cv)": "The order greedy always adds the class that is easiest to tell from those so far, by their "
    "nearest neighbours among the training rows.",
    r"(?m)^worst$|(order|one,) worst\b(?!-cv)": "The order worst is the opposite of optimal: it keeps the classes so "
    "far hardest to tell apart. It shows how much an order can cost.",
    r"(optimal|greedy|worst)-cv": "An order that ends in -cv is chosen by the learner's own cross-validated error on "
    "the training rows.",
    "searched": "A searched order is found by training the learner itself on many orders.",
    "herding": "The order herding always takes next the row that makes the rows so far most like their whole class, "
    "and lets the classes take turns.",
    "as-given": "The order as-given is the one that the data came in.",
    "(typical|hard)-first": "Typical rows lie deep among their own class, and hard rows near another.",
}


def explanations(analysis: Analysis, order_names: Iterable[str] = ()) -> dict[str, list[str]]:
    """For the page's opening, under "", and for each section: the sentences on the terms that are new there.

    `order_names` are those in the legend of the opening figure.
    """
    opening = Analysis(
        [*analysis.answers.values(), *analysis.cautions, *order_names],
        [table for table in analysis.tables if table.in_terminal],
        analysis.opening_plots,
    )
    left = dict(_TERMS)
    by_part = {}
    for name, part in {"": opening, **analysis.sections}.items():
        text = _text_of(part)
        found = [pattern for pattern in left if re.search(pattern, text, re.IGNORECASE)]
        by_part[name] = [left.pop(pattern) for pattern in found]
    return by_part


def _text_of(part: Analysis) -> str:
    texts = [*part.findings, *(text for plot in part.plots for text in (plot.title, plot.caption))]
    for table in part.tables:
        texts += [table.title, table.caption, *(column.title for column in table.columns)]
        texts += {cell for row in table.rows for cell in row if isinstance(cell, str)}
    return "\n".join(texts)
