import json
from dataclasses import asdict

import numpy as np
import pytest

from recsys.content.documents import Document
from recsys.content.terms import Field
from recsys.content.texts import NO_TEXTS, Texts
from recsys.errors import InvalidInput
from recsys.routing.interest_index import InterestIndex
from recsys.routing.interest_thresholds import best_threshold
from recsys.routing.interest_vectors import TITLE, Vectors
from recsys.routing.interest_words import best_words
from recsys.routing.interests import MAX_TERMS, Interest, learn_interest

SPACE = Document("Launch delayed", "The launch of the rocket was delayed, and the shuttle is not yet in orbit.")
MORE_SPACE = Document("In orbit", "A rocket has put the shuttle into orbit after a night launch.")
CAKE = Document("Baking", "The icing of the cake was not yet set, and the oven is in use.")
NOTHING = np.empty(0)


def matching(interest, documents, texts=NO_TEXTS):
    index = InterestIndex()
    index.update({1: interest})
    return [bool(len(matches.alerts)) for matches in index.match(Vectors.of(documents, texts))]


def article(random, subject):
    own, shared = random.integers(40, size=8), random.integers(2000, size=40)
    words = [*(f"subject{subject}word{n}" for n in own), *(f"general{n}" for n in shared)]
    return Document(text=" ".join([*words, "the of and a in is was not yet"]))


@pytest.fixture(scope="module")
def texts():
    random = np.random.default_rng(0)
    return Texts.fit([article(random, number % 20) for number in range(400)])


@pytest.mark.parametrize(
    "given", [{}, {"words": {"?!": 1, "rocket": 0}}, {"words": {"cake": -1}}, {"judged": [(CAKE, False)]}]
)
@pytest.mark.parametrize("stemming", [None, "en"])
def test_with_nothing_in_favour_nothing_matches(given, stemming):
    interest = learn_interest(NO_TEXTS, threshold=0, stemming=stemming, **given)
    assert matching(interest, [SPACE, CAKE, Document()]) == [False] * 3


@pytest.mark.parametrize("given", [{"words": {"Rocket": 1}}, {"examples": [SPACE]}, {"judged": [(SPACE, True)]}])
def test_it_works_before_any_training_and_with_unknown_words(given, texts):
    for statistics in (NO_TEXTS, texts):
        interest = learn_interest(statistics, **given)
        assert matching(interest, [MORE_SPACE, CAKE], statistics) == [True, False]


def test_a_negative_word_counts_against():
    assert matching(learn_interest(NO_TEXTS, words={"rocket": 1, "delayed": -2}), [SPACE, MORE_SPACE]) == [False, True]


def test_words_are_stemmed_only_on_request_and_highlighted_as_written():
    document = Document("Häuser", "Alte Häuser und ein Garten")
    assert matching(learn_interest(NO_TEXTS, words={"Haus": 1}), [document]) == [False]
    interest = learn_interest(NO_TEXTS, words={"Haus": 3, "Gärten": 1, "alt": -1}, stemming="de")
    assert matching(interest, [document]) == [True]
    (index := InterestIndex()).update({7: interest})
    assert best_words(Vectors.of([document], NO_TEXTS), index, [(0, 7)]) == [["hauser", "garten"]]


def test_each_match_gets_its_own_best_words():
    documents = [Document("Gamma", "alpha beta gamma delta", tags=("beta",)), Document(text="b1 b2 b3 b4 b5 b6 alpha")]
    greek = Interest(
        {"alpha": 3, "beta": -1, "gamma": 2, TITLE + "gamma": 2, "omega": 9, chr(Field.TAG) + "beta": 9}, 0
    )
    many = Interest({f"b{number}": number for number in range(1, 7)}, 0)
    index = InterestIndex()
    index.update(dict.fromkeys(range(20), greek))
    index.update({3: many})  # in a shard of its own, while the first still has its old postings
    found = best_words(Vectors.of(documents, NO_TEXTS), index, [(0, 8), (0, 3), (1, 8), (1, 3), (1, 99)])
    assert found == [["gamma", "alpha"], [], ["alpha"], ["b6", "b5", "b4", "b3", "b2"], []]


def test_a_declared_word_counts_though_the_whole_collection_has_it():
    texts = Texts.fit([Document(text=f"cancer study{number}") for number in range(300)])
    interest = learn_interest(texts, words={"cancer": 1}, threshold=0.05)
    assert matching(interest, [Document(text="cancer news"), CAKE], texts) == [True, False]


def test_ratings_revise_the_profile_but_never_turn_a_declared_word_round():
    cat, car = Document(text="jaguar jungle predator"), Document(text="jaguar engine dealership")
    assert matching(learn_interest(NO_TEXTS, words={"jaguar": 1}, threshold=0.2), [cat, car]) == [True, True]
    judged = [(cat, True), *[(car, False)] * 20]
    interest = learn_interest(NO_TEXTS, words={"jaguar": 1}, judged=judged, threshold=0.2)
    assert matching(interest, [cat, car]) == [True, False]
    assert interest.terms["jaguar"] > 0


def test_an_interest_is_small_and_survives_json(texts):
    random = np.random.default_rng(1)
    interest = learn_interest(texts, judged=[(article(random, n % 3), n % 3 == 0) for n in range(60)])
    assert len(interest.terms) == MAX_TERMS
    assert Interest(**json.loads(json.dumps(asdict(interest)))) == interest


@pytest.mark.parametrize("start", [None, 0.005])
def test_feedback_on_deliveries_alone_finds_the_subject(texts, start):
    random = np.random.default_rng(2)
    examples, judged, wanted = [article(random, 0) for _ in range(3)], [], np.arange(200) % 20 == 0
    for _ in range(5):
        interest = learn_interest(texts, examples=examples, judged=judged, threshold=start)
        stream = [article(random, number % 20) for number in range(200)]
        delivered = np.flatnonzero(matching(interest, stream, texts))
        judged += [(stream[at], wanted[at]) for at in delivered]
    assert np.where(wanted[delivered], 2, -1).sum() >= 16


def test_the_threshold_starts_where_it_is_told_and_follows_the_ratings():
    assert learn_interest(NO_TEXTS, examples=[SPACE], threshold=0.3).threshold == 0.3
    scores = np.linspace(0.1, 0.3, 20)
    assert 0.05 <= best_threshold(0.1, scores, np.ones(20, bool), NOTHING) < 0.09
    assert best_threshold(0.1, scores, np.zeros(20, bool), NOTHING) > 0.12


@pytest.mark.parametrize("start", [0.1, 0.4])
def test_the_threshold_settles_where_one_in_three_is_wanted(start):
    random = np.random.default_rng(3)
    scores = random.uniform(0.1, 0.5, 1000)
    odds = 0.5 * (scores / 0.2) ** 3
    wanted = random.random(1000) < odds / (1 + odds)
    assert best_threshold(start, scores, wanted, NOTHING) == pytest.approx(0.2, abs=0.03)


def test_likes_alone_do_not_open_the_floodgates():
    background = np.linspace(0, 0.1, 1000)
    assert best_threshold(0.096, np.full(500, 0.05), np.ones(500, bool), background) == pytest.approx(0.08)


@pytest.mark.parametrize("given", [{"threshold": 1.5}, {"threshold": np.nan}, {"words": {"rocket": np.inf}}])
def test_impossible_numbers_are_refused(given):
    with pytest.raises(InvalidInput) as refusal:
        learn_interest(NO_TEXTS, **given)
    assert refusal.value.field in given


def test_likes_alone_stop_the_threshold_near_where_they_thin_out_and_dislikes_let_it_go_further():
    background = np.linspace(0, 0.1, 1000)
    likes = np.tile(background[-20:], 10)
    assert np.mean(background >= best_threshold(0.096, likes, np.ones(200, np.bool_), background)) < 0.05
    wanted = np.arange(200) % 10 > 0
    assert np.mean(background >= best_threshold(0.096, likes, wanted, background)) > 0.1
