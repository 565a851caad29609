"""implicit, LensKit and Surprise. Every call takes and gives ids."""

import heapq
from functools import partial

import numpy as np
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks.peers.hosting import Peer

NEIGHBOURS, RATING_FACTORS, LINKS, EASE_ITEMS = 40, 16, 300, 4500
ALS = {"factors": 64, "regularisation": 10, "alpha": 2, "iterations": 15}
MOST_USERS_SQUARED = 7000  # Surprise keeps several matrices of users by users


def _for_implicit(given):
    users, items = (given.feedback[name].unique().sort() for name in ("user", "item"))
    rows, columns = (given.feedback[name].rank("dense").to_numpy() - 1 for name in ("user", "item"))
    matrix = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
    return matrix, *({name: number for number, name in enumerate(names)} for names in (users, items))


def _fit_implicit(make, data, **options):
    matrix, users, items = data
    with threadpool_limits(1, "blas"):  # as its manual asks; its own threads use every core
        model = make()
        model.fit(matrix, show_progress=False)
    model.num_threads, ids = 1, list(items)

    def named(numbers, scores):
        return [(ids[number], score) for number, score in zip(numbers.tolist(), scores.tolist(), strict=True)]

    def recommend(user):
        return named(*model.recommend(users[user], matrix[users[user]], **options))

    return recommend, lambda item: named(*model.similar_items(items[item], 11))


def _implicit_als(data):
    """It solves the user at each request, as it must for a new rating to count."""
    from implicit.cpu.als import AlternatingLeastSquares

    settings = {name.replace("isation", "ization"): value for name, value in ALS.items()}
    recommend, similar = _fit_implicit(partial(AlternatingLeastSquares, **settings), data, recalculate_user=True)
    return recommend, recommend, similar


def _implicit_neighbours(data):
    from implicit.nearest_neighbours import CosineRecommender

    return _fit_implicit(partial(CosineRecommender, LINKS), (data[0].astype(np.float64), *data[1:]))


def _rated(given):
    return given.feedback.drop_nulls("rating").unique(["user", "item"], keep="last").select("user", "item", "rating")


def _for_lenskit(given, most_items=None):
    from lenskit.data import from_interactions_df

    if (rows := _rated(given)).is_empty():
        return None
    if most_items:
        rows = rows.filter(pl.col("item").is_in(rows["item"].value_counts(sort=True)["item"][:most_items].implode()))
    return from_interactions_df(rows.rename({"user": "user_id", "item": "item_id"}).to_pandas()), given.to_rank


def _fit_lenskit(module, scorer, data, predicts=False, **settings):
    import lenskit
    from lenskit.data import ItemList

    (dataset, to_rank), scorer = data, getattr(getattr(lenskit, module), scorer)(**settings)
    pipeline = lenskit.topn_pipeline(scorer, n=10)
    pipeline.train(dataset)

    def named(found):
        return list(zip(found.ids().tolist(), found.scores().tolist(), strict=True))

    def predict(user):
        return named(lenskit.score(pipeline, user, ItemList(item_ids=to_rank)))

    return [lambda user: named(lenskit.recommend(pipeline, user)), *[predict] * predicts]


def _lenskit(name, tasks, module, scorer, most_items=None, **settings):
    fit = partial(_fit_lenskit, module, scorer, predicts="predict" in tasks, **settings)
    return Peer(f"LensKit's {name}", f"lenskit.{module}", tasks, partial(_for_lenskit, most_items=most_items), fit)


def _for_surprise(given, most_users=np.inf):
    import surprise

    if (rows := _rated(given)).is_empty() or rows["user"].n_unique() > most_users:
        return None
    reader = surprise.Reader(rating_scale=(rows["rating"].min(), rows["rating"].max()))
    trainset = surprise.Dataset(reader).construct_trainset([(*row, None) for row in rows.iter_rows()])
    return trainset, rows["item"].unique().to_list(), given.to_rank


def _fit_surprise(algorithm, data, **settings):
    import surprise

    trainset, items, to_rank = data
    model = getattr(surprise, algorithm)(verbose=False, **settings).fit(trainset)

    def estimates(user, items):
        return [(float(model.predict(user, item).est), item) for item in items]

    return lambda user: heapq.nlargest(10, estimates(user, items)), partial(estimates, items=to_rank)


PEERS = [
    Peer("implicit's ALS", "implicit", ("auto", "als", "similar"), _for_implicit, _implicit_als),
    Peer("implicit's item kNN", "implicit", ("walk", "similar"), _for_implicit, _implicit_neighbours),
    _lenskit("popularity", ("popular",), "basic", "PopScorer"),
    _lenskit("user kNN", ("clique", "predict"), "knn", "UserKNNScorer", max_nbrs=NEIGHBOURS),
    _lenskit("EASE", ("ease",), "knn", "EASEScorer", EASE_ITEMS, regularization=100),
    _lenskit("biased MF", ("bayesian-mf", "predict"), "als", "BiasedMFScorer", embedding_size=RATING_FACTORS),
    Peer(
        "Surprise's Pearson",
        "surprise",
        ("clique", "predict"),
        partial(_for_surprise, most_users=MOST_USERS_SQUARED),
        partial(_fit_surprise, "KNNWithMeans", k=NEIGHBOURS, sim_options={"name": "pearson"}),
    ),
    Peer(
        "Surprise's SVD",
        "surprise",
        ("bayesian-mf", "predict"),
        _for_surprise,
        partial(_fit_surprise, "SVD", n_factors=RATING_FACTORS),
    ),
]
