import numpy as np
import pytest

from learners.ensemble.members import Ballot, Member
from learners.ensemble.voting import Tally
from tests.learners.ensemble.naive import plain_scores

LABELS = np.array(["A", "B", "C", "D"])


def counted(*members, dynamic=True, dead_heat="nearest", labels=LABELS):
    """The tally of one row. A member is (classes known, vote, weight, distance), with classes as letters."""
    tally = Tally(np.zeros((1, 1)), dynamic=dynamic, dead_heat=dead_heat)
    for known, vote, weight, distance in members:
        member = Member(None, None, np.array(["ABCD".index(c) for c in known]), labels, np.zeros((0, 1)), [], weight)
        tally.add(member, Ballot(np.array(["ABCD".index(vote)]), np.array([distance], dtype=float)))
    return tally


THREE_OLD = [("AB", "A", 1, 1)] * 3


def test_one_new_member_overrules_three_that_never_saw_its_class():
    tally = counted(*THREE_OLD, ("ABC", "C", 1, 9))
    assert tally.scores()[:, 0].tolist() == [0, 0, 1, 0]
    assert tally.predictions() == "C"


def test_a_divided_new_group_halves_the_old_weights():
    tally = counted(*THREE_OLD, ("ABC", "C", 1, 0), ("ABC", "A", 1, 9))
    assert tally.scores()[:, 0].tolist() == [2.5, 0, 1, 0]
    assert tally.predictions() == "A"


def test_the_plain_vote_outvotes_the_new_member():
    tally = counted(*THREE_OLD, ("ABC", "C", 1, 0), dynamic=False)
    assert tally.scores()[:, 0].tolist() == [3, 0, 1, 0]
    assert tally.predictions() == "A"


@pytest.mark.parametrize(("distance", "winner"), [(1, "D"), (3, "B"), (2, "B")])
def test_a_dead_heat_goes_to_the_nearest_class_and_then_the_first_taught(distance, winner):
    tally = counted(("AB", "B", 5, 2), ("AB", "B", 1, 7), ("CD", "D", 1, distance))
    assert not tally.scores().any()
    assert tally.predictions() == winner


def test_the_published_rule_gives_a_dead_heat_to_the_lowest_label_even_without_a_vote():
    tally = counted(("AB", "B", 1, 2), ("CD", "D", 1, 1), dead_heat="lowest-label", labels=np.array([7, 8, 3, 9]))
    assert tally.predictions() == 3


def test_rounding_does_not_decide_a_tie():
    assert counted(("AB", "A", 0.1, 5), ("AB", "A", 0.2, 5), ("AB", "B", 0.3, 1), dynamic=False).predictions() == "B"


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("distance", "winner"), [(1, "C"), (3, "A")])
def test_a_one_class_member_challenges_the_winner_by_distance(dynamic, distance, winner):
    divided = [("AB", "A", 2, 2), ("AB", "B", 1, 0)]
    assert counted(*divided, ("C", "C", 0, distance), dynamic=dynamic).predictions() == winner


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_running_scores_equal_a_count_from_scratch(dynamic, seed):
    random = np.random.default_rng(seed)
    known = [np.sort(random.choice(4, random.integers(2, 5), replace=False)) for _ in range(12)]
    votes = np.array([random.choice(classes, 50) for classes in known])
    weights = random.uniform(0.1, 9, 12).tolist()
    tally = Tally(np.zeros((50, 1)), dynamic=dynamic, dead_heat="nearest")
    for t in range(12):
        tally.add(Member(None, None, known[t], LABELS, np.zeros((0, 1)), [], weights[t]), Ballot(votes[t], np.ones(50)))
        expected = plain_scores(votes[: t + 1], weights[: t + 1], known[: t + 1], 4, dynamic)
        np.testing.assert_allclose(tally.scores(), expected, atol=1e-12)
