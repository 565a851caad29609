"""The words that made an item match an alert."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from recsys.content.documents import Document
from recsys.routing.articles import Article
from recsys.routing.highlights import matched_words
from recsys.routing.interest_vectors import Vectors
from recsys.routing.interest_words import best_words
from recsys.routing.interests import Interest
from recsys.routing.query import Compiled, Query

Grounds = tuple[Query | Compiled | None, Interest | None]
"""What an alert matches by."""


def words_of_matches(
    documents: Sequence[Document], vectors: Callable[[], Vectors], matches: Sequence[tuple[int, Grounds]]
) -> list[list[str]]:
    """A match has its document's place. Each document is analysed once, provided that its matches stand together."""
    article = lru_cache(maxsize=1)(lambda place: Article(documents[place]))
    by_interest = [(place, interest) for place, (_, interest) in matches if interest]
    weighed = iter(best_words(vectors(), by_interest) if by_interest else ())
    return [
        (matched_words(query, article(place)) if query else []) + (next(weighed) if interest else [])
        for place, (query, interest) in matches
    ]
