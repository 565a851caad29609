"""Features whose products are the attribute kernels."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, unit_rows
from recsys.content.documents import Document
from recsys.content.terms import Field, terms_of
from recsys.content.texts import Texts

MOST_LABELS = 48
MOST_TOPICS = 32
TOPIC_SHARE = 0.5
BANDS = 6

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class ItemAttributes:
    """The cosine of two items' common tags, authors and attributes, plus half the product of their leading topics."""

    labels: NDArray[np.int64]  # terms, ascending
    width: int  # of the features
    weight: float

    @classmethod
    def fit(cls, texts: Texts, weight: float) -> Self:
        shared = np.flatnonzero(texts.document_frequencies > 1)
        labels = shared[texts.fields(shared) >= Field.AUTHOR]
        labels = np.sort(labels[np.argsort(-texts.frequencies(labels), kind="stable")[:MOST_LABELS]])
        return cls(labels, len(labels) + min(texts.lsa.loadings.shape[1], MOST_TOPICS) if weight else 0, weight)

    def describes(self, texts: Texts, items: Ints) -> Bools:
        return texts.has_text(items) & (self.weight > 0)

    def features(self, texts: Texts, items: Ints) -> Floats:
        if not self.weight:
            return np.zeros((len(items), 0), np.float32)
        topics = texts.topics(items)[:, :MOST_TOPICS] * TOPIC_SHARE**0.5
        return np.hstack([unit_rows(texts.presence(items, self.labels)), topics]) * np.float32(self.weight**0.5)


@dataclass(frozen=True)
class UserAttributes:
    """The cosine of two users' common attribute values. A number with many values, such as an age, counts by bands."""

    bounds: Mapping[str, tuple[float, ...]]  # between the bands of each such number
    labels: Mapping[str, int]  # each one's place among the features
    weight: float

    @classmethod
    def fit(cls, users: Collection[Attributes], weight: float) -> Self:
        if not weight:
            return cls({}, {}, weight)
        numbers = defaultdict(list)
        for attributes in users:
            for name, value in attributes.items():
                if _is_number(value):
                    numbers[name].append(float(value))
        bounds = {
            name: tuple(np.quantile(values, np.arange(1, BANDS) / BANDS, method="lower").tolist())
            for name, values in numbers.items()
            if len(set(values)) > 2 * BANDS
        }
        holders = Counter(label for attributes in users for label in _labels(attributes, bounds))
        common = [label for label, count in holders.most_common(MOST_LABELS) if count > 1]
        return cls(bounds, {label: place for place, label in enumerate(common)}, weight)

    def features(self, attributes: Attributes) -> Floats:
        features = np.zeros(len(self.labels), np.float32)
        if attributes and self.labels:
            held = [self.labels[label] for label in _labels(attributes, self.bounds) if label in self.labels]
            features[held] = (self.weight / max(len(held), 1)) ** 0.5
        return features


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _labels(attributes: Attributes, bounds: Mapping[str, tuple[float, ...]]) -> Collection[str]:
    banded = {
        name: f"band {bisect_right(bounds[name], value)}" if name in bounds and _is_number(value) else value
        for name, value in attributes.items()
    }
    return terms_of(Document(attributes=banded), stemming=False)
