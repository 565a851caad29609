"""Recommending and evaluating from data frames, with no server."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple, cast, get_args

import numpy as np

from recsys.blend.auto import Auto
from recsys.catalogue import Catalogue, Item
from recsys.errors import InvalidInput, NotFound
from recsys.evaluation.comparing import check_length, compare
from recsys.evaluation.measuring import MAX_USERS
from recsys.evaluation.results import Evaluation
from recsys.evaluation.splits import HIDDEN_SHARE
from recsys.frames import Numbered, read_frames
from recsys.profiles import Profile
from recsys.ranking.duplicates import Duplicates
from recsys.ranking.recommender import AUTO, Recommender, Request, Seen
from recsys.training import Fitted, Plan, train

_SEEN = get_args(Seen)


class Scored(NamedTuple):
    item: Any
    score: float


class _Numbers(dict[Any, int]):
    """Each id's number, however it is spelled. Unknown ids all get the one after the last."""

    def __init__(self, ids: Sequence[Any], by_text: Mapping[str, int]) -> None:
        super().__init__((given, number) for number, given in enumerate(ids) if type(given) in (str, int))
        self._by_text = by_text

    def __missing__(self, given: Any) -> int:
        """A row of a pandas frame that has any float makes floats of its ids too."""
        is_whole = isinstance(given, float | np.floating) and given.is_integer()
        return self._by_text.get(str(int(given) if is_whole else given), len(self._by_text))


class Engine:
    """Trained models, asked by id. The ids 7 and "7" are the same, and come back as the data frame had them."""

    def __init__(self, numbered: Numbered, fitted: Fitted) -> None:
        self.report, self._made_from = fitted.report, (numbered, fitted)
        self._data, self._items = numbered.data.interactions, numbered.items
        self._stranger = Profile.liking([])
        catalogue = Catalogue(map(str, numbered.items))
        catalogue.update([], {number: Item(title) for number, title in numbered.titles.items()})
        self._recommender = Recommender(catalogue, fitted.models, Duplicates(numbered.data.texts))
        self._nearest = cast(Auto, fitted.models[AUTO]).neighbours.nearest
        self._user_numbers = _Numbers(numbered.users, dict(zip(map(str, numbered.users), count())))
        self._item_numbers = _Numbers(numbered.items, catalogue.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        """Protocol 5 keeps arrays read-only, for which the kernels are compiled. The catalogue is made anew."""
        return _unpickle, (pickle.dumps(self._made_from, 5),)

    def recommend(
        self, user: Any, n: int = 10, *, model: str = AUTO, seen: Seen = "exclude", fold: bool = True
    ) -> list[Scored]:
        """Best first. An unknown user gets what is popular."""
        if seen not in _SEEN:
            raise InvalidInput(f"seen must be one of {', '.join(_SEEN)}", field="seen")
        request = Request(n=check_length(n), model=model, seen=seen, fold=fold)
        ranking = self._recommender.recommend(self._profile(user), request).ranking
        return self._scored(ranking.items, ranking.scores)

    def predict(self, user: Any, items: Any, *, model: str = AUTO) -> Any:
        """The rating that the user would give an item, or a list for several. NaN if nobody has rated anything."""
        if isinstance(items, str) or not isinstance(items, Iterable):
            return self.predict(user, [items], model=model)[0]
        numbers = np.fromiter(map(self._item_numbers.__getitem__, items), np.int64)
        return self._recommender.predict(self._profile(user), numbers, model).tolist()

    def similar(self, item: Any, n: int = 10, *, model: str = AUTO, fold: bool = True) -> list[Scored]:
        if (number := self._item_numbers[item]) == len(self._items):
            raise NotFound(f"there is no item {item!r}")
        check_length(n)
        if model == AUTO and len(stored := self._stored_neighbours(number, n, fold)) == n:
            return stored
        ranking = self._recommender.similar(number, self._stranger, Request(n=n, model=model, fold=fold)).ranking
        return self._scored(ranking.items, ranking.scores)

    def _stored_neighbours(self, item: int, n: int, fold: bool) -> list[Scored]:
        """Up to n. Nothing here is hidden, so the night's order stands."""
        nearest, likeness = self._nearest.row(item)
        duplicates = self._recommender.duplicates
        if fold and duplicates.are_possible:
            enough = nearest[: n + n // 2].tolist()
            repeats = duplicates.among(enough, [item], self._recommender.catalogue)
            kept = [place for place, other in enumerate(enough) if other not in repeats]
            nearest, likeness = nearest[kept], likeness[kept]
        return self._scored(nearest[:n].tolist(), likeness[:n].tolist())

    def _profile(self, user: Any) -> Profile:
        number = self._user_numbers[user]
        return self._stranger if number == self._data.user_count else self._data.profile(number)

    def _scored(self, numbers: list[int], scores: list[float]) -> list[Scored]:
        pairs = zip(map(self._items.__getitem__, numbers), scores, strict=True)
        return list(map(tuple.__new__, repeat(Scored), pairs))  # `Scored` itself is a function in Python


def _unpickle(made_from: bytes) -> Engine:
    return Engine(*pickle.loads(made_from))


def fit(
    ratings: Any,
    items: Any = None,
    *,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    liked: float | None = None,
    seconds: float = Plan.seconds,
) -> Engine:
    """Train every model and their blend.

    `ratings` has the columns `user` and `item`, and any of `rating`, `event`, `value` and `time`. `items` has `id`, and
    any of `title`, `text`, `tags`, `authors` and `published`; its other columns are attributes. `columns` gives other
    names, as in `{"user": "customer"}`. `scale` is such as "1..5", `liked` is the lowest rating that means "liked", and
    `seconds` is the time for trying settings.
    """
    numbered = read_frames(ratings, items, columns or {}, scale, liked)
    return Engine(numbered, train(numbered.data, Plan(seconds=seconds)))


def evaluate(
    ratings: Any,
    items: Any = None,
    *,
    models: str | Sequence[str] = (),
    n: int = 10,
    hide: float = HIDDEN_SHARE,
    max_users: int = MAX_USERS,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    liked: float | None = None,
    seconds: float = Plan.seconds,
) -> Evaluation:
    """Hide the newest share of the feedback, `fit` the rest, and measure lists of `n` from `models`, or from all."""
    data = read_frames(ratings, items, columns or {}, scale, liked).data
    return compare(data, [models] if isinstance(models, str) else models, n, hide, max_users, seconds)
