"""Scores the same predictions with `tocopo-train score` and with NLTK, scikit-learn and SciPy."""

import json
import random
from statistics import mean

import pytest
from nltk.translate.bleu_score import corpus_bleu, sentence_bleu
from scipy import stats
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from support import TARGET, run

WORDS = [f"w{number}" for number in range(30)]


@pytest.fixture
def score(tmp_path):
    def score(metric, pairs, *options, kind="token"):
        def output(words):
            return None if words is None else [{kind: word} for word in words]

        lines = [json.dumps({"expected": output(ours), "predicted": output(theirs)}) for ours, theirs in pairs]
        (tmp_path / "pairs.jsonl").write_text("\n".join(lines))
        command = [TARGET / "debug/tocopo-train", "score", "pairs.jsonl", "--metric", metric, "--json", *options]
        report = json.loads(run(*command, cwd=tmp_path).stdout)
        return {measure["name"]: measure["score"] for measure in report["measures"]}

    return score


def texts(longest):
    """Texts, each with a garbled copy or, now and then, no prediction."""
    draw = random.Random(longest)
    pairs = []
    for _ in range(300):
        expected = draw.choices(WORDS, k=draw.randint(1, longest))
        predicted = [word if draw.random() < 0.7 else draw.choice(WORDS) for word in expected]
        predicted = predicted[: draw.randint(1, 2 * longest)] + draw.choices(WORDS, k=draw.randint(0, 1))
        pairs.append((expected, predicted if draw.random() < 0.95 else None))
    return pairs


def assert_bootstrap_agrees(ours, figure, count):
    """`figure` takes the indices of the examples. Two bootstraps agree only to within their noise."""
    interval = stats.bootstrap(
        [range(count)], figure, n_resamples=1000, method="percentile", vectorized=False, rng=0
    ).confidence_interval
    assert [ours["low"], ours["high"]] == pytest.approx(list(interval), abs=0.1 * (interval.high - interval.low))


@pytest.mark.parametrize("lost", [0, 25])
def test_accuracy_and_its_interval(score, lost):
    draw = random.Random(0)
    expected = draw.choices("ABCD", weights=[8, 4, 2, 1], k=300)
    predicted = [label if draw.random() < 0.5 else draw.choice("AAB") for label in expected]
    pairs = [([ours], [theirs]) for ours, theirs in zip(expected, predicted, strict=True)]
    ours = score("accuracy", pairs, f"--lost={lost}", kind="class")

    binomial = stats.binomtest(int(metrics.accuracy_score(expected, predicted, normalize=False)), 300 + lost)
    low, high = binomial.proportion_ci(method="wilson")
    assert ours["accuracy"] == pytest.approx(
        {"value": binomial.statistic, "low": low, "high": high, "count": binomial.n}
    )
    balanced = metrics.balanced_accuracy_score(expected, predicted)
    assert ours["mean accuracy per class"]["value"] == pytest.approx(balanced * 300 / (300 + lost))


@pytest.mark.parametrize(("metric", "average"), [("pooled-f1", "micro"), ("example-f1", "samples")])
def test_f1_and_its_interval(score, metric, average):
    # scikit-learn compares sets, so no name repeats a word.
    pairs = [(sorted(set(expected)), predicted and sorted(set(predicted))) for expected, predicted in texts(4)]
    ours = score(metric, pairs)

    sides = zip(*pairs, strict=True)
    expected, predicted = (MultiLabelBinarizer(classes=WORDS).fit_transform(w or [] for w in side) for side in sides)

    def figures(rows):
        return metrics.precision_recall_fscore_support(
            expected[rows], predicted[rows], average=average, zero_division=0
        )

    assert [ours[name]["value"] for name in ["precision", "recall", "F1"]] == pytest.approx(figures(slice(None))[:3])
    assert_bootstrap_agrees(ours["F1"], lambda rows: figures(rows)[2], len(pairs))


@pytest.mark.parametrize("longest", [4, 20])
def test_corpus_bleu(score, longest):
    pairs = texts(longest)
    ours = score("bleu", pairs)
    references, hypotheses = [[expected] for expected, _ in pairs], [predicted or [] for _, predicted in pairs]
    for order in [1, 2, 3, 4]:
        theirs = corpus_bleu(references, hypotheses, weights=[1 / order] * order)
        assert ours[f"BLEU-{order}"]["value"] == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore:\\s*The hypothesis contains 0 counts")
def test_sentence_bleu_and_its_interval(score):
    def bleu(expected, predicted):
        order = min(4, len(expected), len(predicted))
        return sentence_bleu([expected], predicted, weights=[1 / order] * order)

    pairs = texts(12)
    ours = score("completion", pairs)["sentence BLEU"]
    marks = [bleu(expected, predicted) if predicted else 0 for expected, predicted in pairs]
    assert ours["value"] == pytest.approx(mean(marks))
    assert_bootstrap_agrees(ours, lambda rows: mean(marks[row] for row in rows), len(pairs))
