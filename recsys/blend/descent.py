"""Fitting the network, which catches the smooth effects that trees need far more questions to find."""

from dataclasses import replace

import numpy as np

from recsys.arrays import Floats
from recsys.blend.lists import Lists
from recsys.blend.network import Inputs, Network
from recsys.sparse import read_only, spans

_FOLDS, _UNITS = 4, 24
_QUESTIONS_A_STEP, _FEWEST_STEPS = 32, 100
_RATE, _DECAY = 0.01, 0.05
_SAMPLE = 50_000


def fit_network(lists: Lists, seed: int = 0, passes: int = 8) -> tuple[Network, Floats]:
    """A network that corrects the log-odds, and for each row what its part that never saw that user says."""
    inputs = Inputs.of(np.ascontiguousarray(lists.features[:: 1 + len(lists.features) // _SAMPLE]))
    folds, parts, unseen = lists.folds(_FOLDS), [], np.zeros(len(lists.scores), np.float32)
    for fold in range(_FOLDS):
        part = _descend(lists.thinned(folds != fold, seed + fold), inputs, passes, np.random.default_rng([seed, fold]))
        said = part.run(lists.features[is_unseen := lists.is_old & (folds == fold)])
        level = float(said.sum()) / max(len(said), 1)
        # A softmax leaves the level open. At 0, items that the network doesn't judge keep their place.
        parts.append(replace(part, offset=-level))
        unseen[is_unseen] = said - level
    return Network.mean_of(parts), unseen


def _descend(lists: Lists, inputs: Inputs, passes: int, random: np.random.Generator) -> Network:
    """AdamW (Loshchilov and Hutter 2019), at a rate that falls to 0."""
    rows, wanted, width = inputs.read(lists.features), lists.wanted.astype(np.float32), lists.features.shape[1]
    weights = np.zeros(width + (width + 2) * _UNITS, np.float32)
    direct, flat, biases, outputs = np.split(weights, [width, len(weights) - 2 * _UNITS, len(weights) - _UNITS])
    hidden, drift, size = flat.reshape(width, _UNITS), np.zeros_like(weights), np.zeros_like(weights)
    hidden[:], outputs[:] = random.normal(0, width**-0.5, hidden.shape), random.normal(0, 0.05, _UNITS)
    steps = max(passes * len(lists.sizes) // _QUESTIONS_A_STEP, _FEWEST_STEPS)
    orders = [random.permutation(len(lists.sizes)) for _ in range(passes)]
    for step, questions in enumerate(np.resize(orders, (steps, _QUESTIONS_A_STEP)), 1):
        starts, places = spans(lists.starts, questions)
        batch, own, is_old = rows.take(places, axis=0), wanted[places], lists.is_old[places]
        units = np.maximum(batch @ hidden + biases, 0)
        odds = np.exp((lists.scores[places] + is_old * (batch @ direct + units @ outputs)).clip(-40, 40))
        say = np.add.reduceat(own, starts[:-1]) / np.add.reduceat(odds, starts[:-1])
        errors = is_old * (odds * say.repeat(np.diff(starts)) - own)
        inner = np.outer(errors, outputs) * (units > 0)
        slopes = np.concatenate([errors @ batch, (batch.T @ inner).ravel(), inner.sum(axis=0), errors @ units])
        drift += 0.1 * (slopes - drift)
        size += 0.01 * (slopes**2 - size)
        move = drift / (1 - 0.9**step) / (np.sqrt(size / (1 - 0.99**step)) + 1e-6)
        weights -= _RATE * (1 - step / steps) * (move + _DECAY * weights)
    return Network(inputs, read_only(direct), read_only(hidden), read_only(biases), read_only(outputs))
