"""The words that made an item match an alert."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from recsys.routing.articles import Article
from recsys.routing.highlights import matched_words
from recsys.routing.interest_index import InterestIndex
from recsys.routing.interest_words import best_words
from recsys.routing.query import Compiled, Query
from recsys_service.alerts.arrivals import Arrivals


def words_of_matches(
    arrivals: Arrivals,
    queries: Mapping[int, Query | Compiled],
    interests: InterestIndex,
    matches: Sequence[tuple[int, int]],
) -> list[list[str]]:
    """For each item's place and alert. An item is analysed once, provided that its matches stand together."""
    article = lru_cache(maxsize=1)(lambda place: Article(arrivals.documents[place]))
    weighed = best_words(arrivals.vectors, interests, matches) if interests and matches else [[] for _ in matches]
    return [
        matched_words(queries[alert], article(place)) + own if alert in queries else own
        for (place, alert), own in zip(matches, weighed, strict=True)
    ]
