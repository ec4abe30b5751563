"""The tables of a `bounds` sweep."""

import itertools

from sweeps.analysis.questions.bounds.estimates import Bounds, Estimates, StoredCurriculum
from sweeps.analysis.summary import Cell, Table
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import class_list, step_list

_MOST_PAIRS = 10
_NUMBERS = ("Initial bound", "Sum of bounds")
_ESTIMATED = "Bounds on the Bayes error are estimates; the upper one is the leave-one-out kNN error."


def orders(estimates: Estimates) -> list[Table]:
    lead = estimates.lead
    notable = tabulate(
        "best_and_worst",
        f"Best, greedy and worst class order{estimates.scope}",
        [
            {
                "Order": order.method,
                "Steps": step_list(order.classes, order.task_sizes),
                "Mean bound": order.total / len(order.step_bounds),
                "Sum of bounds": order.total,
                "Proven": "yes" if order.proven else "no",
            }
            for order in lead.notable
        ],
        "The sum runs over the lower bounds of the initial classes and of all classes taught after each step. "
        "Proven means that no order in the same steps has a lower sum or, for the worst, a higher one.",
        numbers=_NUMBERS,
        unfolded=True,
    )
    return notable + _greedy(estimates)


def classes(estimates: Estimates) -> list[Table]:
    lead = estimates.lead
    pairs = tabulate(
        "confused_pairs",
        f"Most confused pairs of classes{estimates.scope}",
        [{"Class": a, "Other class": b, **_cells(bounds)} for a, b, bounds in estimates.confused_pairs(_MOST_PAIRS)],
        f"Each pair is judged on its own rows alone. {_ESTIMATED}",
        unfolded=True,
    )
    own = [config for config in estimates.configs if config.setting == lead.setting]
    samples = tabulate(
        "bounds_by_rows",
        "Bounds on growing samples" + (f" ({lead.setting})" if lead.setting else ""),
        [{"k": config.k, "Rows": n, **_cells(bounds)} for config in own for n, bounds in config.by_rows.items()],
        f"All classes together, on stratified samples. {_ESTIMATED}",
    )
    return pairs + samples


def _cells(bounds: Bounds) -> dict[str, Cell]:
    return {"Lower bound": bounds.lower, "Upper bound": bounds.upper}


def settings(estimates: Estimates) -> list[Table]:
    is_grid = len(estimates.settings) > 1
    rows = []
    for config, bounds in estimates.ranking:
        rank = 1 + sum(other.upper < bounds.upper for peer, other in estimates.ranking if peer.k == config.k)
        named: dict[str, Cell] = (
            {"Features": config.setting, "k": config.k, "Rank": rank} if is_grid else {"k": config.k}
        )
        orders = {"Best order's mean bound": config.best, "Worst order's mean bound": config.worst}
        sums = {title: order.total / len(order.step_bounds) for title, order in orders.items() if order}
        rows.append({**named, "Rows": config.n_rows, **_cells(bounds), **sums})
    return tabulate(
        "bounds",
        "Feature settings, ranked by their bounds" if is_grid else "Bounds of all classes together",
        rows,
        _ESTIMATED + (" Ranks hold within one k." if is_grid else ""),
        numbers=_NUMBERS,
        in_terminal=True,
    )


def _greedy(estimates: Estimates) -> list[Table]:
    """Tables 1.1 and 1.2 of Wenzel and Förstner."""
    orders = estimates.lead.greedy
    by_size = [list(tied) for _, tied in itertools.groupby(orders, key=lambda order: order.n_initial)]
    caption = (
        "Each row starts from a set of classes with the lowest bound of its size, and always adds what keeps the "
        "bound lowest (Wenzel and Förstner 2009, algorithm 1). Sums compare only within one size. All are "
        "estimated lower bounds on the Bayes error."
    )
    is_cut = any((tied[0].n_ties or 0) > len(tied) for tied in by_size)
    return tabulate(
        "greedy_orders",
        f"Greedy class orders{estimates.scope}",
        map(_greedy_row, orders),
        caption + (" Of many tied starts, only the best are listed." if is_cut else ""),
        numbers=_NUMBERS,
    )


def _greedy_row(order: StoredCurriculum) -> dict[str, Cell]:
    start: dict[str, Cell] = {"Size": order.n_initial, "Initial classes": None, "Initial bound": order.step_bounds[0]}
    return {**start, **_steps(order), "Tied starts": order.n_ties}


def _steps(order: StoredCurriculum) -> dict[str, Cell]:
    """Steps of several classes are set apart by semicolons."""
    steps = (class_list(order.classes[start:stop]) for start, stop in itertools.pairwise(order.sizes))
    added = (", " if order.increment == 1 else "; ").join(steps)
    return {"Initial classes": class_list(order.initial), "Added in turn": added, "Sum of bounds": order.total}
