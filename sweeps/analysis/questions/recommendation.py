"""The verdicts on which order to use, in words. Learners with the same advice share a line."""

from collections.abc import Sequence

from sweeps.analysis import order_files
from sweeps.analysis.significance import Difference
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.aims import Aim
from sweeps.analysis.study.candidates import Basis, Candidate
from sweeps.analysis.study.cohorts import Cohort, NamedOrder, have_same_steps
from sweeps.analysis.study.part_scores import merit
from sweeps.analysis.study.rows_saved import rows_needed
from sweeps.analysis.study.study import Study
from sweeps.analysis.study.verdicts import Verdict
from sweeps.analysis.summary import OrderFile
from sweeps.analysis.wording import (
    CLASSES_IN_SENTENCE,
    COULD_BE_CHANCE,
    merged_lines,
    ordinal,
    percent,
    points,
    share,
    step_list,
)

_ROW_ORDERS = {
    "herding": "herding, which starts with a typical mix of rows",
    "searched": "the searched order of rows",
}


def lines(study: Study, verdicts: Sequence[Verdict]) -> list[str]:
    """First the orders that change a model, and last the learners for which there is none."""
    advised = [(verdict, verdict.recommended) for verdict in verdicts if verdict.recommended]
    advised.sort(key=lambda pair: pair[0].has_same_model)
    result = []
    for position, (verdict, chosen) in enumerate(advised):
        earlier = [each for _, each in advised[:position]]
        if not chosen.order.units:
            is_explained = any(each.order.name == chosen.order.name for each in earlier)
            result.append(_use_rows(study, verdict, chosen, is_explained=is_explained))
        elif verdict.has_same_model and not study.domains:
            result.append(_any_order(study, verdict, chosen, in_full=advised[0][0].has_same_model))
        else:
            result.append(
                _use_steps(
                    study, verdict, chosen, repeats_title=any(each.title == chosen.title for each in earlier[-1:])
                )
            )
    if advised and not advised[-1][1].order.units:
        result[-1] += " To choose an order of rows, you need them all beforehand."
    without = [verdict for verdict in verdicts if not (verdict.recommended or _asks_of_given_order_alone(verdict))]
    return result + merged_lines([(verdict.label, *_none(study, verdict)) for verdict in without])


def order_file(study: Study, verdict: Verdict) -> OrderFile | None:
    """Of its recommended order."""
    if not verdict.recommended:
        return None
    order = verdict.recommended.order
    name = order_files.file_name(verdict.label, list(study.verdicts))
    if order.units:
        return order_files.of_steps(name, verdict.config, order.units, order.task_sizes)
    stored = study.of_order("row_orders", order)
    return order_files.of_rows(name, verdict.config, stored["rows"].iloc[0].tolist()) if len(stored) else None


def change(gain: Difference, aim: Aim, objective: str) -> str:
    """What an order does to that objective. To follow the order's name."""
    name = aim.title(objective)
    if gain.mean == 0:
        return f"does not change the {name.removeprefix('the ')}"
    if aim.is_lower_better:
        return f"{'lowers' if gain.mean > 0 else 'raises'} the {name.removeprefix('the ')} by {points(*gain.size)}"
    return f"{'gains' if gain.mean > 0 else 'loses'} {points(*gain.size)} in {name}"


def steps(order: NamedOrder) -> str:
    """A large first step that is given would leave no room for the steps that were chosen."""
    first, *later = order.task_sizes or [0]
    if order.order_id.startswith("start-") and later and first > CLASSES_IN_SENTENCE // 2:
        return f"the {first:,} deployed classes, and then {step_list(order.units[first:], later, CLASSES_IN_SENTENCE)}"
    return step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)


def _asks_of_given_order_alone(verdict: Verdict) -> bool:
    return bool(verdict.cohort and verdict.cohort.given_order) and not verdict.candidates


def _use_steps(study: Study, verdict: Verdict, chosen: Candidate, *, repeats_title: bool) -> str:
    """With `repeats_title`, the line before has named what the gain is in."""
    gain = f"gains {points(*chosen.gain.size)}" if repeats_title else change(chosen.gain, chosen.aim, chosen.objective)
    sentence = f"For {verdict.label}, use {_name(verdict.cohort, chosen)}: it {gain}{_losses(chosen)}"
    sentences = [f"{sentence}{_scope(study, verdict, chosen)}.", _in_plain_accuracy(study, chosen)]
    sentences.append(_whole_order(study, verdict, chosen))
    if verdict.cohort and verdict.cohort.is_population:
        sentences.append(_best_of_all(study, verdict, verdict.cohort))
    return " ".join(filter(None, sentences))


def _any_order(study: Study, verdict: Verdict, chosen: Candidate, *, in_full: bool) -> str:
    """For a learner that ends alike in all orders. Beside those whose model changes, it is kept short."""
    same = f"For {verdict.label}, any order gives the same model"
    if not in_full:
        return f"{same}: the best one only puts easier classes first."
    gain = change(chosen.gain_during_training, chosen.aim, "average") + _scope(study, verdict, chosen)
    sentence = f"{same}. This one only puts easier classes first, and so {gain}: {steps(chosen.order)}."
    return " ".join(filter(None, [sentence, _whole_order(study, verdict, chosen)]))


def _whole_order(study: Study, verdict: Verdict, chosen: Candidate) -> str | None:
    file = order_file(study, verdict) if len(chosen.order.units) > CLASSES_IN_SENTENCE + 1 else None
    return f"The whole order is in {file.path}." if file else None


def _name(cohort: Cohort | None, chosen: Candidate) -> str:
    order = chosen.order
    given = cohort and cohort.given_order
    if given and have_same_steps(given.units, order.units, order.task_sizes):
        return f"the given order, {steps(order)}"
    names = {Basis.NAMED: f"the order {order.name}, ", Basis.RUN: f"{order.name}, "}
    return names.get(chosen.basis, "") + steps(order)


def _losses(chosen: Candidate) -> str:
    gains = {"average": chosen.gain_during_training, "final": chosen.gain_in_the_end}
    losses = {objective: Difference(gain.mean) for objective, gain in gains.items() if gain.is_behind}
    return "".join(f", but {change(loss, chosen.aim, objective)}" for objective, loss in losses.items())


def _scope(study: Study, verdict: Verdict, chosen: Candidate) -> str:
    if chosen.basis is Basis.SEARCH and verdict.config in study.stored.manifest.own_training:
        return ", on the very scores that it was chosen by"
    return f", on these {study.scored_rows}" if verdict.n_parts == 1 else ""


def _in_plain_accuracy(study: Study, chosen: Candidate) -> str | None:
    """Where it was chosen by another measure than the sweep's: for skewed classes, or for the deployed ones."""
    if chosen.aim == study.aim:
        return None
    gain = chosen.gain_in(chosen.objective, study.aim)
    return f"Counting all rows alike, it {change(gain, study.aim, chosen.objective)}."


def _use_rows(study: Study, verdict: Verdict, chosen: Candidate, *, is_explained: bool) -> str:
    order = chosen.order
    name = _ROW_ORDERS.get(order.name, f"the order {order.name}")
    if is_explained:
        name = name.partition(",")[0]
    sentence = f"For {verdict.label}, use {name}: it {change(chosen.gain_during_training, chosen.aim, 'average')}"
    if (final := chosen.gain_in_the_end).is_clear:
        sentence += f", {'and' if final.mean > 0 else 'but'} {change(Difference(final.mean), chosen.aim, 'final')}"
    sentences = [f"{sentence}{_scope(study, verdict, chosen)}.", _in_plain_accuracy(study, chosen)]
    if verdict.cohort and verdict.cohort.is_random:
        sentences += [_by_turns(study, verdict.cohort, chosen), _fewer_rows(study, verdict.cohort, chosen)]
    return " ".join(filter(None, sentences))


def _by_turns(study: Study, cohort: Cohort, chosen: Candidate) -> str | None:
    in_turns = study.in_turns(cohort)
    if not len(in_turns):
        return None
    gain = in_turns.mean() - merit(chosen.aim.score, cohort.mean(chosen.aim.score))
    return f"Just taking the classes in turns gives {points(float(gain)) if gain > TIE else 'nothing'}."


def _fewer_rows(study: Study, cohort: Cohort, chosen: Candidate) -> str | None:
    prefixes = study.of_order("prefix_scores", chosen.order)
    needed = rows_needed(prefixes, study.judge.gains(cohort)) if len(prefixes) else None
    if needed is None:
        return None
    return (
        f"Its first {needed.n_rows:,} rows ({share(needed.share)}) come within {points(needed.margin)} of the usual "
        f"{chosen.aim.final_name}."
    )


def _none(study: Study, verdict: Verdict) -> tuple[str, str]:
    """The words before and after the learner's name."""
    cohort = verdict.cohort
    candidate = verdict.candidates[0] if verdict.candidates else None
    if not study.judge.may_choose:
        return "None is recommended for ", ", since the rows come in the order of their time."
    if study.is_limited and verdict.searched and not (verdict.has_same_model or _gives_up(study, verdict.searched)):
        return "For ", _best_guess(verdict.searched)
    if candidate and candidate.basis is Basis.SEARCH and not candidate.gain.low <= candidate.gain.high:
        return "The searched order for ", " is not confirmed yet: too few of its runs have finished."
    if cohort and _all_tie(cohort):
        return "Any: all orders that ran give ", f" the same {study.score_name}."
    if verdict.has_same_model and study.stored.has_tasks:
        return "For ", ", any order gives the same model."
    before, after = _unconfirmed(study, verdict, candidate) if candidate else _without_candidate(cohort)
    if cohort and cohort.is_population and (ends := _best_of_all(study, verdict, cohort)):
        after += f" {ends}"
    return before, after


def _best_guess(guess: Candidate) -> str:
    name = steps(guess.order) if guess.order.units else "the searched order of rows"
    doubt = "There are too few runs to confirm it"
    if guess.gain.low <= guess.gain.high:
        subject = "It" if guess.gain.mean > 0 else "But its own runs did no better than random orders: it"
        doubt = f"{subject} {change(guess.gain, guess.aim, guess.objective)}, which may be chance"
    return f", no order is confirmed, and the best guess is {name}. {doubt}. A higher orders.max_runs may settle that."


def _gives_up(study: Study, candidate: Candidate) -> bool:
    return candidate.gain.is_ahead and study.judge.guards_rare_classes and candidate.gives_up_rare_classes()


def _without_candidate(cohort: Cohort | None) -> tuple[str, str]:
    if cohort is None:
        return "None is recommended for ", ": the best of all orders on these test rows could be luck."
    if cohort.n_orders < 2:
        return "Only one order has finished for ", ", so there is none to choose from."
    if not cohort.is_sample:
        return "None is recommended for ", ": to see where the chosen orders stand, raise orders.count."
    if cohort.named:
        return "A random one: none of the named orders is meant to help ", "."
    return "A random one: no curriculum was tried for ", ', and orders.sample_curricula = ["herding"] adds one.'


def _all_tie(cohort: Cohort) -> bool:
    scores = [*cohort.orders["score"], *(order.score for order in cohort.named)]
    n_orders = cohort.n_orders + (len(cohort.named) if cohort.is_random else 0)
    return n_orders > 1 and max(scores) - min(scores) <= TIE


def _unconfirmed(study: Study, verdict: Verdict, candidate: Candidate) -> tuple[str, str]:
    cohort = verdict.cohort
    if _gives_up(study, candidate):
        return "None is recommended for ", ": the best order gains only by giving up the rare classes."
    if candidate.basis is Basis.SEARCH:
        return "For ", f", no order was found to be better than chance in {candidate.title}, so none is recommended."
    if candidate.basis is Basis.NAMED:
        name = candidate.order.name
        if candidate.n_competing > 1:
            name = f"the best of {candidate.n_competing} named ones, {name},"
        gain = f"{name} {change(candidate.gain, candidate.aim, candidate.objective)}"
        if candidate.gain.is_ahead:
            gain += COULD_BE_CHANCE
        return "No order is shown to be better than a random one for ", f": {gain}."
    if candidate.basis is Basis.ALL_ORDERS or cohort is None:
        return "None is recommended for ", f": the best of all {candidate.n_competing:,} orders could be luck."
    advice = "" if cohort.is_population else ', and orders.curricula = ["searched"] looks for one'
    return "None is recommended for ", f": the best of {cohort.orders_in_words} could be luck{advice}."


def _best_of_all(study: Study, verdict: Verdict, cohort: Cohort) -> str | None:
    """The order that does best during training need not be the one that ends best."""
    if not cohort.extremes:
        return None
    final = study.choosing_aim.final
    finals = merit(final, cohort.of_orders(final))
    finisher = cohort.order_at(int(finals.round(12).argmax()))
    leader = verdict.recommended.order if verdict.recommended else cohort.extremes[0]
    place = 1 + int((finals > merit(final, leader.measures[final]) + TIE).sum())
    subject = "it" if verdict.recommended else f"{steps(leader)} has the best {study.score_name}, and"
    if place == 1 or have_same_steps(leader.units, finisher.units, leader.task_sizes):
        return None if verdict.recommended else f"On these test rows, {subject} no order ends higher."
    return (
        f"On these test rows, {subject} ends {ordinal(place)} of {cohort.n_orders:,}, at "
        f"{percent(leader.measures[final])}; {steps(finisher)} ends best, at {percent(finisher.measures[final])}."
    )
