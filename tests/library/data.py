"""Small data sets for the tests of models."""

from dataclasses import replace

import numpy as np

from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.feedback import Feedback
from recsys.profiles import Profile, user_key
from recsys.scale import Scale
from recsys.weighting import Weighting

EVENTS = ["click", "view", "dislike", "purchase"]
WEIGHTING = Weighting(Scale(1, 5))
DAY = 86_400
GENRE_SIZE = 20


def feedback(rows):
    """Each row is (item, rating or event name), or that and a time."""
    return Feedback(
        np.array([row[0] for row in rows], np.int32),
        np.array([EVENTS.index(row[1]) + 1 if row[1] in EVENTS else 0 for row in rows], np.uint16),
        np.array([np.nan if row[1] in EVENTS else row[1] for row in rows], np.float64),
        np.array([row[2] if len(row) > 2 else np.nan for row in rows], np.float64),
    )


def profile(rows, user="newcomer"):
    return Profile.of(feedback(list(rows)), EVENTS, WEIGHTING, user_key(user))


def dataset(users, item_count=None):
    """From a list of rows for each user. The users are called "0", "1" and so on."""
    users = [list(rows) for rows in users]
    everything = feedback([row for rows in users for row in rows])
    starts = np.cumsum([0, *map(len, users)])
    keys = np.array([user_key(str(user)) for user in range(len(users))], np.int64)
    item_count = int(everything.item.max(initial=-1)) + 1 if item_count is None else item_count
    return Dataset(everything, starts, keys, EVENTS, WEIGHTING, item_count)


def interactions(users, item_count=None):
    return dataset(users, item_count).interactions


def genre_fans(user_count=150, genres=3, seed=0):
    """Item i is of genre i // GENRE_SIZE. User u rates much of genre u % genres highly, and some others low."""
    random = np.random.default_rng(seed)
    users = []
    for user in range(user_count):
        own = np.arange(genres * GENRE_SIZE) // GENRE_SIZE == user % genres
        rated = np.flatnonzero(random.random(len(own)) < np.where(own, 0.6, 0.25))
        users.append([(int(item), int(random.choice([4, 5] if own[item] else [1, 2, 3]))) for item in rated])
    return users


def genre_documents(count=3 * GENRE_SIZE, seed=0):
    """Item i has words that all genres use, and words, a tag and an author of genre i // GENRE_SIZE."""
    random = np.random.default_rng(seed)
    documents = []
    for item in range(count):
        genre = item // GENRE_SIZE
        own = [f"g{genre}w{word}" for word in random.integers(15, size=14)]
        text = " ".join(own[2:] + [f"common{word}" for word in random.integers(40, size=random.integers(10, 30))])
        documents.append(Document(" ".join(own[:2]), text, authors=[f"writer {genre}{item % 3}"], tags=[f"t{genre}"]))
    return documents


def with_documents(data, documents, stemming=False):
    return replace(data, texts=Texts.fit(documents, stemming))


def best(model, visitor, item_count, n):
    """The model's top items among those that the visitor has not touched."""
    items = np.setdiff1d(np.arange(item_count), visitor.items)
    return items[np.argsort(-model.score(model.personalise(visitor), items), kind="stable")[:n]].tolist()
