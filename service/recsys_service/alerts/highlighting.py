"""The words that made an item match an alert."""

from collections.abc import Sequence
from functools import cache, lru_cache

from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.routing.articles import Article
from recsys.routing.highlights import matched_words
from recsys.routing.interest_vectors import Vectors
from recsys.routing.interest_words import WeighedWords
from recsys.routing.interests import Interest
from recsys.routing.query import Compiled, Query


class Highlighter:
    """Analyses each document once for all its alerts, provided that they are asked about one after another."""

    def __init__(self, documents: Sequence[Document], texts: Texts) -> None:
        vectors = cache(lambda: Vectors.of(documents, texts))
        self._article = lru_cache(maxsize=1)(lambda place: Article(documents[place]))
        self._weighed = lru_cache(maxsize=1)(lambda place: WeighedWords(vectors(), place))

    def words(self, place: int, query: Query | Compiled | None, interest: Interest | None) -> list[str]:
        words = matched_words(query, self._article(place)) if query else []
        return words + self._weighed(place).best_for(interest) if interest else words
