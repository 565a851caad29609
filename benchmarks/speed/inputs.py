"""What is measured on: a publisher's ratings, or a news archive with simulated readers."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import cycle
from pathlib import Path

import polars as pl

from recsys.content.words import words
from recsys.registry import MODELS
from recsys_service.reading.feedback import read_feedback
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.records import read_items
from recsys_service.sources.archives import read_archive

ASKED, RANKED = 200, 100
READERS, RATINGS, LIKED = 200, 100, 30
FEWEST_ARTICLES = 2 * RATINGS


@dataclass
class Input:
    label: str
    feedback_file: Path
    items_file: Path | None
    is_news: bool = False
    zeros: str | None = None

    @property
    def feedback_arguments(self):
        return [self.feedback_file, *(["--zeros", self.zeros] if self.zeros else [])]

    @cached_property
    def feedback(self):
        rows = read_feedback(self.feedback_file, ReadOptions(zeros=self.zeros)).rows
        return rows.select("user", "item", "rating", "event", "value", pl.col("time") / 1e6)

    @cached_property
    def described(self):
        rows = read_items(self.items_file, ReadOptions()).rows if self.items_file else []
        return [item.model_dump(include={"id", "title", "text", "tags", "authors"}, exclude_none=True) for item in rows]

    @cached_property
    def users(self):
        return self._asked("user")

    @cached_property
    def items(self):
        return self._asked("item")

    @property
    def to_rank(self):
        return self.items[:RANKED]

    @property
    def models(self):
        """Those that read text are timed on news, and the others on ratings."""
        return ["auto", *(name for name, model in MODELS.items() if (".content." in model.__module__) == self.is_news)]

    @cached_property
    def queries(self):
        """Of one and of two words, each in at least one article in fifty."""
        common, rng = vocabulary([item.get("text", "") for item in self.described[:2000]], 0.02, 0.1), random.Random(0)
        return [" AND ".join(rng.sample(common, 1 + number % 2)) for number in range(ASKED)]

    def new_items(self, count):
        """Copies of the described ones, under new ids."""
        return [item | {"id": f"new-{number}"} for number, item in zip(range(count), cycle(self.described))]

    def frames(self):
        """As `recsys.fit` takes them."""
        feedback = self.feedback.select(column for column in self.feedback if column.count())
        return feedback, pl.DataFrame(self.described, infer_schema_length=None) if self.described else None

    def _asked(self, column):
        distinct = self.feedback[column].unique(maintain_order=True)
        return distinct.sample(min(ASKED, len(distinct)), shuffle=True, seed=0).to_list()


def from_ratings(_, ratings, items=None, *, zeros=None):
    read = Input("", ratings, items, zeros=zeros)
    read.label = f"{ratings.absolute().parent.name}, {len(read.feedback):,}"
    return read


def from_news(folder, archive, size):
    """Past the archive's own size come copies, each with a fifth of its words left out."""
    articles, rng, items = read_news(archive), random.Random(0), []
    for number in range(size := max(size or len(articles), FEWEST_ARTICLES)):
        item = articles[number % len(articles)] | {"id": str(number)}
        if number >= len(articles):
            item["text"] = " ".join(word for word in item["text"].split() if rng.random() < 0.8)
        items.append(item | {"length": len(item["text"])})
    pl.DataFrame(items).write_ndjson(items_file := folder / "articles.jsonl")
    pl.DataFrame(_simulate_readers(items, rng)).write_csv(ratings_file := folder / "readers.csv")
    return Input(news_label(archive, size), ratings_file, items_file, is_news=True)


def news_label(archive, size):
    return f"{archive.absolute().name.partition('.')[0]}, {size:,}"


@cache
def read_news(archive):
    """In random order, and cross-posts once."""
    distinct = {one.guid or one.text: one for one in read_archive(archive) if one.title and one.text}
    articles = [{"title": one.title, "text": one.text, "tags": list(one.newsgroups)} for one in distinct.values()]
    random.Random(0).shuffle(articles)
    return articles


def vocabulary(texts, rarest, commonest):
    """The plain words that are in between these shares of the texts."""
    counts = Counter(word for text in texts for word in set(words(text)))
    plain = (word for word in counts if word.isascii() and word.isalpha() and 3 < len(word) < 20)
    return sorted(word for word in plain if rarest <= counts[word] / len(texts) <= commonest)


def _subjects(items):
    """Sets of articles: the newsgroups, or where there are too few, those that share a word."""
    groups = defaultdict(set)
    for item in items:
        for group in item["tags"]:
            groups[group].add(item["id"])
    if subjects := [own for own in groups.values() if LIKED <= len(own) <= len(items) / 2]:
        return subjects
    holding = {word: set() for word in vocabulary([item["text"] for item in items], 0.02, 0.1)}
    for item in items:
        for word in holding.keys() & words(item["text"]):
            holding[word].add(item["id"])
    return list(holding.values())


def _simulate_readers(items, rng):
    """Each likes one subject, and has rated up to 30 of its articles and 70 others."""
    for reader, liked in enumerate(rng.choices(_subjects(items), k=READERS)):
        rated = rng.sample(sorted(liked), min(LIKED, len(liked)))
        rated += [item["id"] for item in rng.sample(items, RATINGS - LIKED)]
        for item in dict.fromkeys(rated):
            yield {"user": f"reader-{reader}", "item": item, "rating": 5 if item in liked else 1}
