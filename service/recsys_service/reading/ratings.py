"""What a column of ratings means: its scale, and whether its zeros are ratings at all."""

import polars as pl

from recsys.scale import Scale, usual_scale
from recsys_service.reading.column import Column

_ZERO_FLAGS = "say --zeros unrated (an event, but no rating), --zeros skip or --zeros rating"
_SET_SCALE = "set RECSYS_RATING_SCALE, as in 1..5"


def _range(ratings: pl.Series) -> tuple[float, float]:
    low, high = ratings.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    return low, high


def check_zeros(column: Column, ratings: pl.Series, scale: Scale | None) -> None:
    """People seldom give the very lowest rating, so zeros that far outnumber the next one up are something else."""
    is_zero = ratings == 0
    zeros = is_zero.sum()
    if not zeros:
        return
    low, high = _range(ratings)
    top = scale.high if scale else high
    if low < 0 or 0 < top <= 1 or (scale and scale.low < 0):
        return
    next_up = int(ratings.is_between(0, max(1, top / 10), closed="right").sum())
    if (scale and 0 not in scale) or zeros > max(1, 1.5 * next_up, 0.01 * ratings.count()):
        reason = f'may mean "not rated" ({zeros:,} of the {ratings.count():,} ratings are 0): {_ZERO_FLAGS}'
        column.refuse(is_zero, reason)


def check_scale(column: Column, ratings: pl.Series, scale: Scale | None) -> Scale | None:
    """The scale that is given, or else the narrowest usual one that holds the ratings."""
    if not ratings.count():
        return scale
    low, high = _range(ratings)
    if scale:
        column.refuse(
            ~ratings.is_between(scale.low, scale.high),
            f"is outside the rating scale, {scale} (the column runs from {low:g} to {high:g}): correct it, "
            "or widen the scale with RECSYS_RATING_SCALE, which leaves the numbers of stored ratings as they are",
        )
        return scale
    for top in (5, 10):
        above = (ratings > top).sum()
        if 0 < above < 0.01 * ratings.count() or (above == 1 and ratings.count() > 3 and high > 2 * top):
            column.refuse(ratings > top, f"stands out among ratings of at most {top}: correct it, or {_SET_SCALE}")
    if usual := usual_scale(low, high, has_halves=(ratings % 1 == 0.5).any()):
        column.notes.append(f"Ratings run from {low:g} to {high:g}, so the scale is taken to be {usual}")
        return usual
    raise column.error(
        (ratings == (low if -100 <= high <= 100 else high)).arg_true()[0],
        f"fits no usual rating scale (the column runs from {low:g} to {high:g}): {_SET_SCALE}, "
        f"or, if these are amounts such as plays, say --column value={column.index + 1}",
    )
