"""Which of an article's words made it match an interest."""

from collections import defaultdict

from recsys.routing.interest_vectors import TITLE, Vectors, is_word, stems
from recsys.routing.interests import Interest

_ByTerm = dict[str, list[tuple[str, float]]]


class WeighedWords:
    """An article's words with their tf-idf, made ready once for any number of interests."""

    def __init__(self, vectors: Vectors, row: int) -> None:
        pairs = zip(*(part.tolist() for part in vectors.rows.row(row)), strict=True)
        self._values = {vectors.terms[column]: value for column, value in pairs if is_word(vectors.terms[column])}
        self._by_language: dict[str | None, _ByTerm] = {}

    def best_for(self, interest: Interest, n: int = 5) -> list[str]:
        """Up to n that added most to the score, the best first, spelt as `words` gives them."""
        by_term, weights = self._by_term(interest.stemming), interest.terms
        parts: dict[str, float] = {}
        for term in filter(weights.__contains__, by_term):
            for word, value in by_term[term]:
                parts[word] = parts.get(word, 0.0) + value * weights[term]
        return [word for word in sorted(parts, key=parts.__getitem__, reverse=True)[:n] if parts[word] > 0]

    def _by_term(self, language: str | None) -> _ByTerm:
        """Under the terms that an interest with this stemming has."""
        if language not in self._by_language:
            by_term = self._by_language[language] = defaultdict(list)
            for root, (term, value) in zip(stems(list(self._values), language), self._values.items(), strict=True):
                by_term[root].append((term.removeprefix(TITLE), value))
        return self._by_language[language]
