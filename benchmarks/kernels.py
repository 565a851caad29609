"""What each kernel adds to `kernel-perceptron` on MovieLens 100K, as RMSE.

python -m benchmarks.kernels ml-100k
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from benchmarks.harness import row
from recsys.collaborative.biases import Biases
from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.feedback import Feedback
from recsys.kernel.perceptron import KernelPerceptron
from recsys.kernel.settings import FOR_RATINGS
from recsys.profiles import Interactions
from recsys.scale import Scale
from recsys.weighting import Weighting

CHOICES = [
    ["identity"],
    ["attributes"],
    ["correlation"],
    ["quadratic"],
    ["identity", "attributes"],
    ["identity", "correlation"],
    ["identity", "quadratic"],
    ["identity", "correlation", "quadratic"],
    ["identity", "attributes", "correlation", "quadratic"],
]
FIRST_FOLD = 20_000  # the first lines of u.data are u1.test


def lines(file):
    return [line.split("|") for line in file.read_text("latin-1").splitlines() if line]


def load(folder):
    """All the ratings, and which of them are hidden in each of the three cases."""
    table = np.loadtxt(folder / "u.data", np.int64)
    order = np.lexsort((table[:, 3], table[:, 0]))  # as `Interactions` orders its rows
    users, items, ratings, times = (table[order] - [1, 1, 0, 0]).T
    genres = np.array([name for name, _ in lines(folder / "u.genre")])
    films = [Document(film[1], tags=genres[np.array(film[5:]) == "1"].tolist()) for film in lines(folder / "u.item")]
    people = [{"age": int(age), "sex": sex, "job": job} for _, age, sex, job, _ in lines(folder / "u.user")]
    feedback = Feedback(items.astype(np.int32), np.zeros(len(items), np.uint16), ratings * 1.0, times * 1.0)
    starts, keys = np.append(0, np.bincount(users).cumsum()), np.arange(len(people)) + 1
    data = Interactions.of(feedback, starts, keys, [], Weighting(Scale(1, 5)), len(films))
    random = np.random.default_rng(0)
    new_items, new_users = random.random(len(films)) < 0.2, random.random(len(people)) < 0.2
    cases = [order < FIRST_FOLD, new_items[items], new_users[users]]
    return replace(data, texts=Texts.fit(films), attributes=dict(enumerate(people))), cases


def rmse(data, hide, fit):
    known, hidden = data.where(~hide), data.where(hide)
    predict = fit(known)
    users = np.unique(hidden.users).tolist()
    predicted = np.concatenate([predict(known.profile(user), hidden.profile(user).items) for user in users])
    return f"{np.sqrt(np.mean((predicted - hidden.ratings) ** 2)):.3f}"


def biases(data):
    model = Biases.fit(data)
    return lambda profile, items: model.predict(model.level(profile), items)


def perceptron(names):
    users, items = ({name: asdict(side)[name] for name in ["constant", *names]} for side in FOR_RATINGS)

    def fit(data):
        model = KernelPerceptron.fit(data, KernelPerceptron.Settings(user_kernels=users, item_kernels=items))
        fallback = biases(data)

        def predict(profile, items):
            state, plain = model.personalise(profile), fallback(profile, items)
            ratings = plain if state is None else model.predict(state, items)
            return np.where(np.isnan(ratings), plain, ratings)

        return predict

    return fit


def main(folder):
    data, cases = load(folder)
    row("kernels, on both sides", "known users and items", "new items", "new users")
    row(*["---"] * 4)
    row("none: mean and biases", *(rmse(data, hide, biases) for hide in cases))
    for names in CHOICES:
        row(" + ".join(names), *(rmse(data, hide, perceptron(names)) for hide in cases))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
