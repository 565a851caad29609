from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recsys.content import terms as term_counting
from recsys.content.documents import Document
from recsys.content.terms import Field
from recsys.content.texts import NO_TEXTS, Texts
from recsys.content.words import words
from tests.library.data import genre_documents


def counts(texts, item, weighting="count"):
    terms, values = texts.rows(np.array([item]), weighting).row(0)
    return dict(zip(map(texts.readable, terms), values.tolist(), strict=True))


def test_fields_quotes_and_signatures():
    attributes = {"Year": 1969.0, "cast": ["A. B", "C"], "nested": {"a": 1}, "none": None}
    document = Document("Moon", "> dust\nmoon rock\n-- \nAnn", "", ["Le  Guin"], ["C++"], attributes)
    texts = Texts.fit([document])
    fields = ["title: moon", "author: le guin", "tag: c++", "year: 1969", "cast: a. b", "cast: c"]
    assert counts(texts, 0) == {"moon": 2, "rock": 1, "dust": 0.5} | dict.fromkeys(fields, 1)
    terms = np.arange(texts.term_count)
    kinds = dict(zip(map(texts.readable, terms), texts.fields(terms), strict=True))
    assert [kinds[term] for term in ["moon", *fields[:4]]] == list(Field)
    assert [len(texts.holding(word)) for word in ("ann", "dust", "guin", "moo", "", "!")] == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("block", [1, 300, 10**7])
def test_counting_agrees_with_a_plain_counter(block, monkeypatch):
    monkeypatch.setattr(term_counting, "_AT_ONCE", block)
    random, pieces = np.random.default_rng(0), ["a", "ab", "B", "é", "東京", "7", " ", " ", "-", "\n", "a " * 150]
    texts = ["x" + "".join(random.choice(pieces[: 3 + size % 9], size)).replace("-\n", "") for size in range(90)]
    terms, starts, columns, amounts = term_counting.analyse([Document(text=text) for text in texts], False)
    assert len(set(terms)) == len(terms)
    for text, own in zip(texts, map(slice, starts, starts[1:]), strict=True):
        found = [(terms[column], amount) for column, amount in zip(columns[own], amounts[own], strict=True) if amount]
        assert found == [(word, min(2 * count, 255)) for word, count in Counter(words(text)).items()]


def test_stemming_is_for_learning_only():
    texts = Texts.fit([Document(text="orbits orbiting"), Document(text="orbit")], stemming=True)
    assert counts(texts, 0) == {"orbit": 2}
    assert (texts.holding("orbit").tolist(), texts.holding("orbits").tolist()) == ([1], [0])
    assert list(map(texts.readable, texts.phrase_terms("Orbited"))) == ["orbit"]


def test_a_chinese_word_of_one_character_is_found():
    texts = Texts.fit([Document("黑猫警长"), Document("警察")])
    assert [texts.holding(word).tolist() for word in ("猫", "警", "黑猫警")] == [[0], [0, 1], [0]]


@pytest.mark.parametrize(("size", "is_stop"), [(20, False), (300, True)])
def test_only_a_large_collection_has_stop_words(size, is_stop):
    texts = Texts.fit(Document(text=f"the w{item}", tags=["all"]) for item in range(size))
    assert counts(texts, 0, "tfidf").keys() == {"w0", "tag: all"} | (set() if is_stop else {"the"})
    assert len(texts.holding("the")) == size


@pytest.mark.parametrize("fitted", [0, 40])
def test_any_run_of_arrivals_and_edits_reads_like_the_last_versions(fitted):
    random = np.random.default_rng(fitted)
    documents = dict(enumerate(genre_documents(fitted)))
    first = texts = Texts.fit(documents.values()) if fitted else NO_TEXTS
    for step in range(60):
        batch = {
            int(item): Document(text=" ".join(f"g0w{word}" for word in random.integers(step + 5, size=item % 7)))
            for item in random.integers(100, size=random.integers(1, 4))
        }
        texts, documents = texts.with_documents(batch), documents | batch
    assert 2 < len(texts.segments) <= 5
    assert first.item_count == fitted

    at_once, items = first.with_documents(documents), random.permutation(103)
    for phrase in ("g0w3", "G0W1 g0w2", "g0w30", "common1"):
        holders = [item for item, d in documents.items() if set(words(phrase)) <= set(words(f"{d.title} {d.text}"))]
        assert texts.holding(phrase).tolist() == sorted(holders)
    assert_allclose(texts.topics(items), at_once.topics(items), atol=1e-4)
    terms, weights = np.arange(texts.term_count), random.normal(size=texts.term_count)
    assert texts.readables(terms[::-1]) == [texts.readable(term) for term in terms[::-1]]
    assert (texts.fields(terms) == Field.TITLE).tolist() == ["title: " in one for one in texts.readables(terms)]
    for weighting in ("count", "presence", "share", "tfidf"):
        assert all(counts(texts, item, weighting) == pytest.approx(counts(at_once, item, weighting)) for item in items)
        rows = texts.rows(items, weighting)
        sums = np.bincount(rows.entry_rows, rows.values * weights[rows.columns], len(items))
        expected = np.where(np.diff(rows.starts) > 0, sums, np.nan)
        assert_allclose(texts.score(terms, weights, items, weighting), expected, atol=1e-4)
        everything = texts.score(terms, weights, None, weighting)
        assert_allclose(everything, expected[items.argsort()][: texts.item_count], atol=1e-4)


def test_a_new_item_is_weighed_as_at_the_fit():
    documents = genre_documents()
    texts = Texts.fit(documents).with_documents({60: documents[7]})
    assert counts(texts, 60, "tfidf") == pytest.approx(counts(texts, 7, "tfidf"))
    assert np.linalg.norm(list(counts(texts, 60, "tfidf").values())) == pytest.approx(1)
    assert_allclose(*texts.topics(np.array([7, 60])))


def test_terms_add_up_in_the_order_in_which_they_come(monkeypatch):
    monkeypatch.setattr(term_counting, "_AT_ONCE", 4)
    reply = Document(text="tea milk tea\n> milk sugar\n-- \nAnn tea")
    documents = [reply, Document(), Document(text="tea " * 200), reply]
    found, starts, columns, amounts = term_counting.analyse(documents, False)
    entries = [(found[column], amount) for column, amount in zip(columns, amounts.tolist(), strict=True)]
    own = [("ann", 0), ("tea", 4), ("milk", 3), ("sugar", 1)]
    assert (entries, starts.tolist()) == ([*own, ("tea", 255), *own], [0, 4, 4, 5, 9])
