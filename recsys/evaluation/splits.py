"""Hiding the newest feedback from training."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from recsys.arrays import Bools
from recsys.blend.steps import in_steps
from recsys.dataset import Dataset
from recsys.errors import InvalidInput

HIDDEN_SHARE = 0.2
_FEW_DATED = 0.05
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Split:
    known: Dataset
    hidden: Dataset
    moment: datetime | None  # from which all is hidden; None if the split is by order of arrival

    def __str__(self) -> str:
        known, hidden = len(self.known.feedback.item), len(self.hidden.feedback.item)
        if self.moment is None:
            return (
                f"Too few of the ratings and events have distinct times, so each user's last ones in order of arrival "
                f"are hidden: {hidden:,} of {known + hidden:,}. Training may have seen what other users did later."
            )
        undated = np.count_nonzero(np.isnan(self.known.feedback.time))
        return (
            f"Trained on {known:,} ratings and events from before {self.moment:%Y-%m-%d %H:%M:%S} UTC"
            + (f" ({undated:,} have no time, and count as the oldest)" if undated else "")
            + f". The other {hidden:,} are hidden."
        )


def split_by_time(data: Dataset, share: float = HIDDEN_SHARE) -> Split:
    """Hide about this share of the feedback: all from one moment on or, lacking times, the end of each user's."""
    if not 0 < share < 1:
        raise InvalidInput(f"the share to hide must be between 0 and 1, and {share:g} is not", field="hide")
    times = data.times()
    moment = _moment(times, share)
    _, ends = in_steps(data)
    hide = (_last_of_each_user(data, share) if moment is None else times >= moment)[ends]
    data = replace(data, preferences=(), ignored={})  # they have no times, and would tell of the future
    return Split(data.where(~hide), data.where(hide), None if moment is None else _EPOCH + timedelta(seconds=moment))


def _moment(times: np.ndarray, share: float) -> float | None:
    """Feedback with the same time stays together, so neither side may be left empty by a tie."""
    later = times[times > times.min(initial=np.inf)]
    if len(later) <= min(_FEW_DATED, share / 2) * len(times):
        return None
    place = max(len(later) - max(round(share * len(times)), 1), 0)
    return float(np.partition(later, place)[place])


def _last_of_each_user(data: Dataset, share: float) -> Bools:
    sizes = np.diff(data.starts)
    counts = np.minimum(np.round(share * sizes).clip(min=1), sizes - 1)
    hide: Bools = np.arange(len(data.users)) >= (data.starts[1:] - counts)[data.users]
    return hide
