"""Items for a new user to rate first."""

from dataclasses import replace

import numpy as np

from recsys.arrays import Floats, Ints, pick
from recsys.best import best_places
from recsys.blend.auto import Auto
from recsys.profiles import Profile
from recsys.ranking.ordering import Scorer
from recsys.ranking.recommender import AUTO, Page, Recommender, Request

STARTERS = "starters"
DIVERSITY = 0.6
_POOL = 200
_WELL_KNOWN = 0.7  # the trust in an item that seven users have had
_UNDISPUTED = 0.1  # what fame is worth where all agree, as they do in a store without ratings


def starters(recommender: Recommender, profile: Profile, request: Request) -> Page:
    """Well known and divisive (Rashid et al. 2002), or else recent and typical of a topic; and unlike each other."""
    auto, texts, size = recommender.models.get(AUTO), recommender.duplicates.texts, max(_POOL, 2 * request.n)
    worth = _worth(auto) if isinstance(auto, Auto) else np.empty(0)

    def pool(items: Ints, n: int) -> Ints:
        places = best_places(pick(worth, items, 0) + 1e-3 * recommender.freshness(items), n)
        return np.sort(items[places])

    def score(items: Ints) -> Floats:
        topics = texts.topics(items)
        typical = ((topics @ topics[:: 1 + len(items) // _POOL].T).clip(min=0) ** 2).sum(axis=1)
        known = pick(worth, items, 0)
        return known + np.where(known > 0, 0, 0.1 * typical / typical.max(initial=1))

    varied = replace(request, diversity=request.diversity or DIVERSITY, pool=size)
    return recommender.page(iter([Scorer(STARTERS, score, candidates=pool)]), profile, varied, request.context)


def _worth(auto: Auto) -> Floats:
    """The logarithm of how many users have had each item, times how evenly they are split on it."""
    trust, likes = auto.panel.trends.facts[:, :2].T
    fame = -np.log1p(-trust.clip(max=1 - 1e-7))
    return np.where(trust >= _WELL_KNOWN, fame * (_UNDISPUTED + 4 * likes * (1 - likes)), 0)
