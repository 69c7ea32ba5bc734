import numpy as np
import pytest
from helpers import fake_run
from scipy import stats
from sklearn.metrics import f1_score, precision_score

from codedetect.metrics import STATISTICS
from codedetect.reports.findings import verdict
from codedetect.runs.estimates import Estimate, Term, combine, of_class, over_seeds


def test_estimates_equal_scikit_learn():
    rng = np.random.default_rng(0)
    gold, *guesses = rng.integers(11, size=(3, 400))
    runs = [fake_run(gold, predicted, "su" * 200) for predicted in guesses]
    scores = [f1_score(gold, predicted, average="macro") for predicted in guesses]
    both = combine([Term(runs, "test")])
    assert (both.value, both.spread) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    unseen = combine([Term(runs[:1], "test", languages="u")], STATISTICS["weighted_f1"])
    assert unseen.value == pytest.approx(f1_score(gold[1::2], guesses[0][1::2], average="weighted"))
    precision = combine([Term(runs[:1], "test")], of_class("precision", 10))
    assert precision.value == pytest.approx(precision_score(gold, guesses[0], average=None)[10])
    assert combine([Term([], "test")]) is combine([Term(runs, "validation")]) is None


def test_differences_are_paired():
    gold = np.arange(400) % 2
    worse, better = (np.where(np.arange(400) < wrong, 1 - gold, gold) for wrong in (120, 108))
    difference = combine([Term([fake_run(gold, better)], "test"), Term([fake_run(gold, worse)], "test", -1)])
    assert difference.value == pytest.approx(0.03)
    assert verdict(difference) == "held"  # though each run's own interval is ±0.045
    assert [verdict(Estimate(0, bounds)) for bounds in ([-1, 1], [-2, -1])] == ["within noise", "failed"]


def test_a_paired_interval_equals_scipys():
    rng = np.random.default_rng(1)
    gold = rng.integers(3, size=300)
    first, second = (np.where(rng.random(300) < share, gold, rng.integers(3, size=300)) for share in (0.7, 0.5))

    def lead(gold, first, second, axis):
        def f1(guess):
            return np.mean(
                [
                    2 * ((gold == c) & (guess == c)).sum(axis) / ((gold == c).sum(axis) + (guess == c).sum(axis))
                    for c in range(3)
                ],
                0,
            )

        return f1(first) - f1(second)

    theirs = stats.bootstrap((gold, first, second), lead, paired=True, method="percentile", rng=0).confidence_interval
    ours = combine([Term([fake_run(gold, first)], "test"), Term([fake_run(gold, second)], "test", -1)])
    assert ours.bounds == pytest.approx(theirs, abs=0.006)


def with_errors(gold, counts):
    return [fake_run(gold, np.where(np.arange(len(gold)) < wrong, 1 - gold, gold), seed=wrong) for wrong in counts]


def test_with_many_rows_an_interval_is_students_over_the_seeds():
    gold, scores = np.arange(100_000) % 2, [0.9, 0.86, 0.85]
    expected = stats.t.interval(0.95, 2, np.mean(scores), stats.sem(scores))
    assert combine([Term(with_errors(gold, (10_000, 14_000, 15_000)), "test")]).bounds == pytest.approx(
        expected, abs=0.002
    )
    assert over_seeds(scores, [[score, score] for score in scores]).bounds == pytest.approx(expected)
    assert combine([Term(with_errors(gold, (0, 40_000)), "test")]).bounds == [0, 1]


def test_a_lead_that_the_seeds_could_give_is_within_noise():
    gold = np.arange(10_000) % 2
    base = Term(with_errors(gold, [2000]), "test", -1)
    steady, erratic = (
        combine([Term(with_errors(gold, x), "test"), base]) for x in ((1780, 1800, 1820), (1400, 1800, 2200))
    )
    assert steady.value == pytest.approx(erratic.value) == pytest.approx(0.02)
    assert (verdict(steady), verdict(erratic)) == ("held", "within noise")


def test_one_models_two_scores_share_its_seed():
    runs = with_errors(np.arange(1000) % 2, (100, 200, 400))
    assert combine([Term(runs, "test"), Term(runs, "test", -1)]).bounds == [0, 0]


def test_compared_runs_average_over_the_same_classes():
    gold = np.arange(100) % 2
    inside, outside = (np.where(np.arange(100) < 10, wrong, gold) for wrong in (1 - gold, 5))
    lead = combine([Term([fake_run(gold, outside)], "test"), Term([fake_run(gold, inside)], "test", -1)])
    first, second = (f1_score(gold, x, labels=[0, 1, 5], average="macro", zero_division=0) for x in (outside, inside))
    assert lead.value == pytest.approx(first - second) and lead.bounds[0] > 0
    assert lead.absent == "no rows for 9 of 11 classes; mean over 3"
    assert combine([Term([fake_run(gold, inside, classes=2)], "test")]).absent is None


def test_one_seeds_folds_are_scored_together():
    gold, *guesses = np.random.default_rng(2).integers(11, size=(3, 90))
    runs = [
        fake_run(gold[fold::3], guess[fold::3], seed=seed, fold=fold, split="validation")
        for seed, guess in enumerate(guesses)
        for fold in (2, 0, 1)
    ]
    scores, ours = [f1_score(gold, guess, average="macro") for guess in guesses], combine([Term(runs, "validation")])
    assert (ours.value, ours.spread) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))


def test_more_seeds_of_the_same_folds_are_no_new_evidence_on_a_test_split():
    def runs(seed):
        made = with_errors(np.arange(1000) % 2, (100, 200, 250))
        return [run | {"seed": seed, "settings": {"fold": fold}} for fold, run in enumerate(made)]

    assert combine([Term(runs(1) + runs(2), "test")]) == combine([Term(runs(1), "test")])


def test_a_thousand_classes():
    gold, *guesses = np.random.default_rng(3).integers(1000, size=(3, 3000))
    ours = combine([Term([fake_run(gold, guess, classes=1000) for guess in [gold, *guesses]], "test")])
    labels = np.union1d(gold, guesses)
    scores = [f1_score(gold, x, labels=labels, average="macro", zero_division=0) for x in (gold, *guesses)]
    assert ours.value == pytest.approx(np.mean(scores))
