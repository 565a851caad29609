"""The index, the highlights and the stored postings against a naive matcher."""

import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.content.words import stem
from recsys.routing.articles import Article
from recsys.routing.highlights import EXCERPT_LENGTH, excerpt, matched_words
from recsys.routing.index import AlertIndex
from recsys.routing.lookup import Lookup
from recsys.routing.query import is_current, parse_query

WORDS = ["orbit", "orbits", "Orbiting", "or", "WHO", "who", "café", "CAFE", "dying", "die", "the", "a", "mars", "x2"]
TAGS = ["C", "C++", "c#", "Deep Space"]
HAN = "東京都猫"


def folded(word, keep_case):
    return (word if keep_case else word.lower()).replace("é", "e")


def random_document(draw):
    def some(most):
        han = ["".join(draw.choices(HAN, k=draw.randint(1, 4)))]
        return " ".join(draw.choices(WORDS + han, k=draw.randint(0, most)))

    return Document(some(3), some(12), authors=[some(2), some(2)], tags=draw.sample(TAGS, draw.randint(0, 2)))


def random_term(draw, stemming):
    """A term's text, and a function that says whether a document has it."""
    field, keep_case = draw.choice(["", "", "", "title", "text", "author", "tag"]), draw.random() < 0.2
    start = (field and field + ":") + "=" * keep_case

    def sections(document):
        named = {"title": [document.title], "text": [document.text], "author": document.authors}
        return named.get(field, [document.title, document.text])

    if field == "tag":
        tag = draw.choice(TAGS)
        return f'{start}"{tag}"', lambda document: tag in document.tags
    if draw.random() < 0.15:
        han = "".join(draw.choices(HAN, k=draw.randint(1, 3)))
        return start + han, lambda document: any(han in section for section in sections(document))
    words = draw.choices(WORDS, k=draw.choice([1, 1, 1, 2, 2, 3]))
    slop = draw.choice([0, 0, 1, 2, 4]) if len(words) > 1 else 0
    if not slop:
        words = [word[:3] + "*" if len(word) > 1 and draw.random() < 0.2 else word for word in words]

    def same(wanted, word):
        wanted, word = folded(wanted, keep_case), folded(word, keep_case)
        if wanted.endswith("*"):
            return word.startswith(wanted[:-1])
        return (
            len(set(stem([wanted, word], "en") if stemming and not keep_case and field != "author" else [wanted, word]))
            == 1
        )

    def holds(section):
        own = [part for word in section.split() for part in (word if word[0] in HAN else [word])]
        for places in itertools.product(*([at for at, word in enumerate(own) if same(one, word)] for one in words)):
            shifts = [place - at for at, place in enumerate(places)]
            if len(set(places)) == len(places) and max(shifts) - min(shifts) <= slop:
                return True
        return False

    text = f'{start}"{" ".join(words)}"' + (f"~{slop}" if slop else "")
    return text, lambda document: any(map(holds, sections(document)))


def random_query(draw, stemming, depth=3):
    """A query's text, and a function that gives a document's score."""
    kind = draw.choice(["term", "term", "AND", "OR", "OF", "NOT"]) if depth else "term"
    boost = draw.choice([1, 1, 1, 2, 0.5])
    if kind == "term":
        text, score = random_term(draw, stemming)
    elif kind == "NOT":
        inner, inner_score = random_query(draw, stemming, depth - 1)
        text, score = f"(NOT {inner})", lambda document: not inner_score(document)
    else:
        texts, parts = zip(*(random_query(draw, stemming, depth - 1) for _ in range(draw.randint(2, 4))), strict=True)
        least = {"AND": len(parts), "OR": 1}.get(kind) or draw.randint(1, len(parts))
        text = f"{least} OF ({', '.join(texts)})" if kind == "OF" else f"({f' {kind} '.join(texts)})"

        def score(document):
            scores = [part(document) for part in parts]
            return math.prod(scores) if least == len(parts) else max(scores) * (np.count_nonzero(scores) >= least)

    return text + f"^{boost}" * (boost != 1), lambda document: boost * score(document)


def random_case(draw, documents):
    stemming = draw.choice([None, None, "en"])
    text, score = random_query(draw, stemming)
    return parse_query(text, stemming), [score(document) for document in documents]


@pytest.mark.parametrize("seed", range(3))
def test_the_index_agrees_with_a_naive_matcher_across_updates(seed):
    draw, index, expected = random.Random(seed), AlertIndex(), {}
    documents = [Document()] + [random_document(draw) for _ in range(20)]
    for size in [150, 1, 1, 5, 1, 2, 20, 1, 100, 3, 1]:
        cases = {draw.randrange(200): random_case(draw, documents) for _ in range(size)}
        removed = dict.fromkeys(draw.sample(range(200), draw.choice([0, 2, 120])))
        index.update({alert: query.compiled() for alert, (query, _) in cases.items()} | removed)
        expected |= {alert: scores for alert, (_, scores) in cases.items()}
        expected = {alert: expected[alert] for alert in sorted(expected) if alert not in removed}
        assert len(index) == len(expected)
        for at, matches in enumerate(index.match(documents)):
            found = list(zip(matches.alerts.tolist(), matches.scores.tolist(), strict=True))
            assert found == [(alert, scores[at]) for alert, scores in expected.items() if scores[at]]


@pytest.mark.parametrize("stemming", [False, True])
def test_the_postings_select_every_match_and_are_never_wrongly_certain(stemming):
    draw = random.Random(4)
    documents = [random_document(draw) for _ in range(24)]
    texts = Texts.fit(documents[:-4][::-1][:3] + documents[3:20], stemming)
    texts = texts.with_documents({at: documents[at] for at in [0, 1, 2, 20, 21, 22, 23]})
    ruled_out = 0
    for _ in range(250):
        query, scores = random_case(draw, documents)
        possible, certain = Lookup(texts, query, np.arange(len(documents))).candidates()
        assert (certain <= (np.array(scores) > 0)).all(), query
        assert (possible >= (np.array(scores) > 0)).all(), query
        ruled_out += (~possible).sum()
    assert ruled_out > 1500


def test_a_query_as_understood_means_the_same_and_highlights_are_the_articles_own():
    draw = random.Random(5)
    articles = [Article(random_document(draw)) for _ in range(5)]
    index = AlertIndex()
    for step in range(200):
        (query, _), number = random_case(draw, []), step % 30
        assert parse_query(str(query), query.stemming) == query
        index.update({number: query.compiled()})
        for article in articles:
            words = matched_words(query, article)
            assert all(word in f"{article.document.title} {article.text}" for word in words)
            assert query.score(article) or not words
            assert matched_words(index.queries([number, 99])[number], article) == words


@pytest.mark.parametrize(
    ("query", "causes"),
    [
        ("(mars pluto) OR venus", ["Venus"]),
        ("venus NOT (mars pluto)", ["Venus"]),
        ("venus NOT (pluto OR NOT mars)", ["Venus", "Mars"]),
        ("venus NOT (pluto NOT (mars OR (red ceres)))", ["Venus", "Mars"]),
        ('author:ann "red mars"', ["Red", "Mars"]),
    ],
)
def test_only_words_that_led_to_the_match_are_highlighted(query, causes):
    assert matched_words(parse_query(query), Document("Venus", "Red Mars, by Ann", authors=["Ann"])) == causes


def test_a_match_sees_each_update_whole():
    index, blobs = AlertIndex(), [parse_query(text).compiled() for text in ("mars", "mars^2")]
    index.update(dict.fromkeys(range(50), blobs[0]))
    with ThreadPoolExecutor(3) as threads:
        updates = [threads.submit(index.update, dict.fromkeys(range(n % 50 + 1), blobs[n % 2])) for n in range(500)]
        while not updates[-1].done():
            assert index.match([Document("Mars")])[0].alerts.tolist() == list(range(50))
    assert not any(update.exception() for update in updates)


def test_another_releases_query_is_refused_and_changes_nothing():
    index, blob = AlertIndex(), parse_query("mars").compiled()
    index.update({1: blob})
    stale = bytes([blob[0] ^ 1]) + blob[1:]
    assert [is_current(one) for one in (blob, stale, blob[:-1], b"")] == [True, False, False, False]
    with pytest.raises(ValueError, match="another release"):
        index.update({1: None, 2: stale})
    assert index.match([Document("Mars")])[0].alerts.tolist() == [1]


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ('"space shuttle"', "SPACE, and the Space\nShuttle", ["Space", "Shuttle"]),
        ('"chocolate icing"~3', "Dark chocolate and mint icing", ["chocolate", "icing"]),
        ("cafe art", "“Café” art, a party", ["Café", "art"]),
        ("cafe", "Cafe\u0301 or Cafe", ["Cafe\u0301", "Cafe"]),
        ("strasse", "Die Straße", ["Straße"]),
        ("=WHO", "who runs the WHO", ["WHO"]),
        ("猫", "黒猫が好き", ["猫"]),
        ("A型", "A型肝炎", ["A型"]),
        ("北京", "我在北京大学", ["北京"]),
        ("北京", "河北。京都", []),
        ("東京都", "東京、京都", []),
        ("ภาษา", "ฉันพูดภาษาไทย", ["ภาษา"]),
        ("tea NOT (milk sugar)", "Tea with milk", ["Tea"]),
    ],
)
def test_an_excerpt_marks_what_matched(query, text, marked):
    document = Document(text=text)
    runs = excerpt(document, matched_words(parse_query(query), document))
    assert "".join(run for run, _ in runs) == " ".join(text.split())
    assert [run for run, is_marked in runs if is_marked] == marked


def test_an_excerpt_is_the_short_passage_with_the_most_words():
    document = Document(html="<p>A goat. " + "Filler words. " * 100 + "<b>A goat</b> met a sheep." + " More." * 100)
    runs = excerpt(document, ["goat", "sheep"])
    text = "".join(run for run, _ in runs)
    assert [run for run, is_marked in runs if is_marked] == ["goat", "sheep"]
    assert text.startswith(("…Filler ", "…words. "))
    assert text.endswith(" More.…")
    assert len(text) <= EXCERPT_LENGTH + 2
