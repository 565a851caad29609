"""The words that made an item match an alert."""

from functools import cached_property

from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.routing.articles import Article
from recsys.routing.highlights import matched_words
from recsys.routing.interest_words import WeighedWords
from recsys.routing.interests import Interest
from recsys.routing.query import Compiled, Query


class Highlighter:
    """Analyses a document once for all its alerts."""

    def __init__(self, document: Document, texts: Texts) -> None:
        self._document, self._texts = document, texts

    @cached_property
    def _article(self) -> Article:
        return Article(self._document)

    @cached_property
    def _weighed(self) -> WeighedWords:
        return WeighedWords(self._document, self._texts)

    def words(self, query: Query | Compiled | None, interest: Interest | None) -> list[str]:
        words = matched_words(query, self._article) if query else []
        return words + self._weighed.best_for(interest) if interest else words
