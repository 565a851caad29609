"""`latent` and `rocchio`, and through them what all linear filters share."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recsys.best import best_places
from recsys.content import filters
from recsys.content.documents import Document
from recsys.content.latent import Latent
from recsys.content.rocchio import Rocchio
from recsys.content.texts import NO_TEXTS, Texts
from tests.library.data import DAY, GENRE_SIZE, best, genre_documents, profile

TEXTS = Texts.fit(genre_documents())
ITEMS = np.arange(3 * GENRE_SIZE)
both = pytest.mark.parametrize("kind", [Rocchio, Latent])


def tfidf():
    rows, matrix = TEXTS.rows(ITEMS, "tfidf"), np.zeros((len(ITEMS), TEXTS.term_count))
    matrix[rows.entry_rows, rows.columns] = rows.values
    return matrix


def scores(model, reader):
    return model.score(model.personalise(reader), ITEMS)


def test_rocchio_follows_its_formula():
    matrix = tfidf()
    query = matrix[[0, 1]].mean(0) - 0.25 * matrix[[20, 21, 40]].mean(0)
    reader = profile([(0, 5), (1, "click"), (20, 1), (21, "dislike"), (40, 2), (41, 3)])
    assert_allclose(scores(Rocchio(TEXTS), reader), matrix @ query / np.linalg.norm(query), atol=1e-5)


def test_latent_is_ridge_regression():
    matrix = np.hstack([tfidf(), TEXTS.topics(ITEMS) * TEXTS.lsa.trust**0.5])
    rated = matrix[::3]
    weights = np.linalg.solve(rated.T @ rated + 1.5 * np.eye(matrix.shape[1]), rated.T @ (ITEMS[::3] < 20))
    reader = profile((item, 4 if item < 20 else 3) for item in ITEMS[::3])
    assert_allclose(scores(Latent(TEXTS), reader), matrix @ weights, atol=0.01)


@both
@pytest.mark.parametrize("opinion", [5, "click", "view"])
def test_one_like_is_enough(kind, opinion):
    assert {item // GENRE_SIZE for item in best(kind(TEXTS), profile([(25, opinion)]), 60, 10)} == {1}


@both
@pytest.mark.parametrize("opinion", [1, "dislike"])
def test_one_dislike_is_enough(kind, opinion):
    assert 1 not in {item // GENRE_SIZE for item in best(kind(TEXTS), profile([(25, opinion)]), 60, 20)}


@both
@pytest.mark.parametrize("texts", [TEXTS, NO_TEXTS], ids=["trained", "untrained"])
def test_words_that_are_newer_than_the_fit_are_learned(kind, texts):
    arrivals = {60: Document("quokka"), 61: Document("wombat"), 62: Document("a quokka")}
    model = kind(texts).with_texts(texts.with_documents(arrivals))
    reader = profile([(60, 5)])
    assert best(model, reader, 63, 1) == [62]
    assert {word for word, _ in model.learned_words(model.personalise(reader), 2)[:2]} == {"quokka", "title: quokka"}


def test_a_long_profile_is_cut_to_its_newest_likes_and_dislikes(monkeypatch):
    monkeypatch.setattr(filters, "MAX_EXAMPLES", 3)
    reader = profile([(0, 5), *((item, 1) for item in range(1, 60))])
    assert Latent(TEXTS).examples(reader).items.tolist() == [0, 57, 58, 59]


@pytest.mark.parametrize("rows", [[], [(20, 5), (59, 1)]], ids=["no ratings", "ratings"])
def test_declared_words_count_at_once(rows):
    model = Latent(TEXTS)
    reader = replace(profile(rows), likes=("G0W1 g0w2",), dislikes=("g1w3",))
    state, given = model.personalise(reader), scores(model, reader)
    liked, disliked = TEXTS.holding("g0w1 g0w2"), np.setdiff1d(TEXTS.holding("g1w3"), reader.items)
    assert set(np.argsort(-given)[: len(liked)]) == set(liked)
    assert set(np.argsort(given)[: len(disliked)]) == set(disliked)
    learned = model.learned_words(state, 2)
    assert (learned[0][0], learned[-1][0]) == ("G0W1 g0w2", "g1w3")
    reasons = model.explain(state, liked[0])
    assert max(reasons, key=lambda reason: reason.weight).word == "G0W1 g0w2"
    assert sum(reason.weight for reason in reasons if reason.kind == "word") == pytest.approx(given[liked[0]], abs=1e-4)


def test_ratings_revise_a_declared_word():
    model, holders = Latent(TEXTS), TEXTS.holding("common1")
    readers = [replace(profile((item, 1) for item in holders[:n]), likes=("common1",)) for n in (0, 1, 5, 15)]
    given = [scores(model, reader)[holders[-1]] for reader in readers]
    assert given == sorted(given, reverse=True)
    assert given[-1] < given[0] / 4


def test_a_declared_word_that_occurs_nowhere_says_nothing():
    assert Latent(TEXTS).personalise(replace(profile([]), likes=("quokka", "?"))) is None


@pytest.fixture(scope="module")
def many():
    """8,000 items on 16 subjects of 200 words each, the last thousand of them newer than the fit."""
    random = np.random.default_rng(0)
    subjects = np.where(
        random.random((8000, 30)) < 0.6, np.arange(8000)[:, None] % 16, random.integers(16, size=(8000, 30))
    )
    rows = 200 * subjects + (200 * random.random((8000, 30)) ** 2).astype(int)
    documents = [Document(text=" ".join(map(str, row))) for row in rows.tolist()]
    return Texts.fit(documents[:7000]).with_documents(dict(enumerate(documents[7000:], 7000)))


@both
@pytest.mark.parametrize("left_out", [None, 3], ids=["all", "without the liked subject"])
def test_candidates_hold_the_best(kind, many, left_out):
    model, items = kind(many), np.flatnonzero(np.arange(8100) % 16 != left_out)
    state = model.personalise(profile((item, 5 if item % 16 == 3 else 1) for item in range(100)))
    candidates = model.candidates(state, items, 10)
    assert len(candidates) < len(items) / 2
    assert_allclose(candidates, np.intersect1d(candidates, items))
    assert np.isin(items[best_places(model.score(state, items), 10)], candidates).sum() >= 9


def test_similar_items_are_the_same_through_the_index(many):
    model, items = Latent(many.with_documents({3: Document(text="1 2 new"), 4: Document()})), np.arange(8100)
    few_at_a_time = np.concatenate([model.similar(7500, some) for some in np.split(items, 81)])
    assert_allclose(model.similar(7500, items), few_at_a_time, atol=1e-6)


def test_topics_link_items_that_share_no_word(many):
    model = Latent(
        many.with_documents({8000: Document(text="1 2"), 8001: Document(text="3 4"), 8002: Document(text="203")})
    )
    same, other = model.score(model.personalise(profile([(8000, 5), (5, 1)])), np.array([8001, 8002]))
    assert same > other + 0.1
    assert model.similar(8000, np.array([8001]))[0] > 0.3


def test_likes_fade_with_those_that_came_over_a_day_later():
    def by_genre(days):
        likes = [(item, "click", days * DAY * (item >= GENRE_SIZE)) for item in range(2 * GENRE_SIZE)]
        return scores(Latent(TEXTS), profile(likes)).reshape(3, -1).mean(axis=1)[:2]

    assert_allclose(by_genre(0.9), by_genre(np.nan))
    assert_allclose(by_genre(30) / by_genre(0), [0.5 ** (GENRE_SIZE / 40), 1], atol=0.02)
