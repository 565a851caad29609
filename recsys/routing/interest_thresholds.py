"""The score from which an article is worth delivering."""

import math

import numpy as np

from recsys.arrays import Bools, Floats

GAIN, LOSS = 2, 1
"""What a wanted article earns and an unwanted one costs, as in TREC's filtering track."""

_ENOUGH_ITEMS = 200
_START_SHARE = 0.04  # of the collection, delivered before anything is rated
_LOWEST_START, _HIGHEST_START = 0.02, 0.2
_BLIND_START = 0.12
_MOST_SHARE = 0.2
_REACH = 4  # times the share of the collection that outscores the middle like
_TELLING_DISLIKES = 0.05  # each such share of the ratings adds as much again

_SLOPE = 3.0
_SPREAD = 0.4  # of the threshold's logarithm about its start
_CURIOSITY = 30  # a wanted article also teaches the profile, so the first few are worth many unwanted ones
_SLIPS = 0.02  # the share of ratings that have nothing to do with the score
_HALF_LIFE = 100  # ratings
_OFFSET = 0.01  # gives a score of 0 a logarithm
_GRID = np.linspace(np.log(_OFFSET), np.log(1 + _OFFSET), 200)


def starting_threshold(background: Floats, learned_share: float) -> float:
    """What the best of the collection's own articles reach, within bounds.

    Without a collection, one mention of a declared word should do, while terms learned from articles meet by chance.
    """
    if len(background) < _ENOUGH_ITEMS:
        return round(_LOWEST_START + (_BLIND_START - _LOWEST_START) * math.sqrt(learned_share), 4)
    return round(float(np.clip(np.quantile(background, 1 - _START_SHARE), _LOWEST_START, _HIGHEST_START)), 4)


def best_threshold(start: float, scores: Floats, wanted: Bools, background: Floats) -> float:
    """The score at which an article is as likely to pay as not, given rated articles' scores, oldest first.

    The odds of "wanted" are modelled as LOSS / gain * (score / threshold) ^ slope. Being conditional on the score,
    the model holds although only high scorers were delivered, and a run of wanted ones lowers the threshold.
    """
    if not len(scores):
        return start
    gain = GAIN * (1 + _CURIOSITY / (1 + wanted.sum()))
    odds = LOSS / gain * np.exp(_SLOPE * (np.log(scores.clip(min=0) + _OFFSET) - _GRID[:, None]))
    chances = _SLIPS + (1 - 2 * _SLIPS) * np.where(wanted, odds, 1) / (1 + odds)
    recency = 0.5 ** (np.arange(len(scores))[::-1] / _HALF_LIFE)
    prior = -0.5 * ((_GRID - np.log(start + _OFFSET)) / _SPREAD) ** 2
    belief = (np.log(chances) * recency).sum(axis=1) + prior
    found = np.exp(np.average(_GRID, weights=np.exp(belief - belief.max()))) - _OFFSET
    found = np.clip(found, 0 if wanted.any() else start, start if wanted.all() else 1)
    return round(float(max(found, min(_floor(start, scores, wanted, background), start))), 4)


def _floor(start: float, scores: Floats, wanted: Bools, background: Floats) -> float:
    """Someone who hardly ever dislikes gives one sign of where to stop: their likes thin out among the lower scores."""
    if len(background) < _ENOUGH_ITEMS or not wanted.any():
        return start / 2
    above_half = np.mean(background >= np.median(scores[wanted]))
    share = _REACH * above_half * (1 + np.mean(~wanted) / _TELLING_DISLIKES)
    return float(np.quantile(background, 1 - min(share, _MOST_SHARE)))
