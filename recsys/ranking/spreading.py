"""Keeping one thread, or one new source's backlog, from filling a list."""

from collections.abc import Callable, Mapping

from recsys.catalogue import Catalogue
from recsys.ranking.ordering import Ranking

BACKLOG_SPACING = 5
"""While there are other items, a backlog gets one place in this many."""

_DEEPEST = 500  # how far down, at least, other items are sought before a backlog may fill the page
_AT_LEAST = 50
_FOLDED = 500  # at most, for one page


def spread(
    best: Callable[[int], Ranking],
    n: int,
    catalogue: Catalogue,
    backlogs: Mapping[str, float],
    repeats: Callable[[list[int]], set[int]],
    spare: int = 0,
) -> Ranking:
    """The first n items, one to a thread. `best` gives as many of the best as it is asked for.

    `backlogs` has, for some groups, the time before which their items are rationed. `repeats` finds near-duplicates,
    and `spare` more items are asked for at first, to take their places.
    """
    pool, asked = n + spare, 0
    while True:
        if asked < pool:  # a second pass would cost much more than a few more items in the first
            whole = best(asked := max(pool, _AT_LEAST) if spare else pool)
        ranking = whole.take(list(range(min(pool, len(whole.items)))))
        places, held_back = _choose(ranking, n, catalogue, backlogs, repeats(ranking.items[: n + _FOLDED]))
        has_looked_enough = pool >= n + _DEEPEST and len(places) + len(held_back) >= n
        if len(places) == n or len(ranking.items) < pool or has_looked_enough:
            # With nothing else left, the backlogs take turns.
            return ranking.take([*places, *(place for _, place in sorted(held_back))][:n])
        enough = 3 * pool * n // (2 * len(places) or 1)  # at the rate so far, with half as much again
        pool = asked if asked > pool else min(max(enough, 2 * pool), 8 * pool)


def _choose(
    ranking: Ranking, n: int, catalogue: Catalogue, backlogs: Mapping[str, float], repeats: set[int]
) -> tuple[list[int], list[tuple[int, int]]]:
    places: list[int] = []
    met: dict[str, int] = {}
    held_back, threads, ration = [], set(), -(-n // BACKLOG_SPACING)
    for place, number in enumerate(ranking.items):
        item = catalogue[number]
        if ((thread := item.thread or item.story) and thread in threads) or number in repeats:
            continue
        threads.add(thread)
        if backlogs and (backlog := next((one for one in item.groups if item.date < backlogs.get(one, item.date)), "")):
            met[backlog] = met.get(backlog, 0) + 1
            if met[backlog] > ration:
                held_back.append((met[backlog], place))
                continue
        places.append(place)
        if len(places) == n:
            break
    return places, held_back
