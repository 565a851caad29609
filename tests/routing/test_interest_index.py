from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recsys.content.documents import Document
from recsys.content.texts import NO_TEXTS, Texts
from recsys.content.words import stem
from recsys.routing import interest_index
from recsys.routing.interest_index import InterestIndex, scores_of_items
from recsys.routing.interest_vectors import Vectors
from recsys.routing.interests import Interest, learn_interest

ROOTS = ["orbit", "rocket", "planet", "garden", "market", "doctor", "river", "signal", "wheel", "paint"]
WORDS = [root + ending for root in ROOTS for ending in ("", "s", "ing")] + [f"rare{n}" for n in range(300)]


def random_document(random, words=WORDS):
    title, text = (" ".join(random.choice(words, random.integers(most))) for most in (3, 25))
    return Document(title, text, tags=["news"] * random.integers(2))


def random_interest(random):
    terms = {str(word): random.normal(0.3, 0.5) for word in random.choice(WORDS[:60], random.integers(8))}
    return Interest(terms, random.choice([0, 0.05, 0.2]), [None, "en", "de"][random.integers(3)])


def plain_score(interest, vector):
    roots = stem(list(vector), interest.stemming) if interest.stemming else vector
    return min(sum(interest.terms.get(root, 0) * value for root, value in zip(roots, vector.values(), strict=True)), 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_index_agrees_with_a_plain_loop_through_any_changes(seed, monkeypatch):
    monkeypatch.setattr(interest_index, "_SHARD", 16)
    random, index, interests, count = np.random.default_rng(seed), InterestIndex(), {}, 0
    texts = Texts.fit([random_document(random) for _ in range(30)]) if seed else NO_TEXTS
    for _ in range(25):
        alerts = random.integers(80, size=random.choice([0, 1, 3, 60])) * 10**10
        change = {int(alert): random_interest(random) if random.random() < 0.7 else None for alert in alerts}
        index.update(change)
        interests = {alert: interest for alert, interest in sorted((interests | change).items()) if interest}
        documents = [random_document(random) for _ in range(6)]
        stored = texts.with_documents(dict(enumerate(documents)))
        rows = stored.rows(np.arange(6), "tfidf")
        for row, matches in enumerate(index.match(Vectors.of(documents, texts))):
            vector = {stored.readable(term): value for term, value in zip(*rows.row(row), strict=True)}
            scores = {alert: plain_score(interest, vector) for alert, interest in interests.items()}
            expected = {alert: score for alert, score in scores.items() if 0 < score >= interests[alert].threshold}
            assert matches.alerts.tolist() == list(expected)
            assert matches.scores == pytest.approx(list(expected.values()), abs=1e-5)
            count += len(expected)
    assert count > 100


@pytest.mark.parametrize("stemming", [None, "en"])
@pytest.mark.parametrize("stemmed_collection", [False, True])
def test_a_preview_agrees_with_matching(stemming, stemmed_collection):
    random = np.random.default_rng(0)
    words = [*(ROOTS + WORDS[30:] if stemmed_collection else WORDS), *["the"] * 100]
    documents = [random_document(random, words) for _ in range(300)] + [Document(text="novel orbit"), Document()]
    texts = Texts.fit(documents[:250], stemmed_collection).with_documents(dict(enumerate(documents[250:], 250)))
    learned = learn_interest(texts, words={"the": 1, "novel": 1}, examples=documents[:9], stemming=stemming)
    index = InterestIndex()
    index.update({0: Interest(learned.terms, 0, stemming)})
    scores = [matches.scores.sum() for matches in index.match(Vectors.of(documents, texts))]
    assert np.count_nonzero(scores) > 200
    assert scores_of_items(learned, texts, np.arange(303)) == pytest.approx([*scores, 0], abs=1e-5)


def test_a_match_sees_all_of_a_change_or_none():
    index, interest = InterestIndex(), Interest({"orbit": 1.0}, 0.5)
    index.update(dict.fromkeys(range(10), interest))

    def move_along():
        for alert in range(200):
            index.update({alert: None, alert + 10: interest})

    def watch():
        return {len(index.match(Vectors.of([Document(text="orbit")], NO_TEXTS))[0].alerts) for _ in range(200)}

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(job) for job in (watch, move_along, watch)]
    assert [job.result() for job in jobs] == [{10}, None, {10}]
