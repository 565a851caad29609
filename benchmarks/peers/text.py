"""scikit-learn on tf-idf. It refits the reader's filter at each request, as it must for a new rating to count."""

from functools import cache

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from benchmarks.peers.hosting import Peer

ROUTED_AT_ONCE, PROFILE_WORDS = 10, 200


def _svm(rows, liked):
    return LinearSVC(C=0.1, class_weight="balanced").fit(rows, liked).coef_[0]


def _ridge(rows, liked):
    return Ridge().fit(rows, liked).coef_


def _bayes(rows, liked):
    return np.diff(MultinomialNB(alpha=0.1).fit(rows, liked).feature_log_prob_, axis=0)[0]


def _rocchio(rows, liked):
    return np.where(liked, 1 / liked.sum(), -0.25 / max((~liked).sum(), 1)) @ rows


def _prepare(given):
    ids = [item["id"] for item in given.described]
    numbers, rated = {item: number for number, item in enumerate(ids)}, {}
    for (user,), own in given.feedback.group_by("user"):
        rated[user] = np.array([numbers[item] for item in own["item"]]), own["rating"].to_numpy() > 3
    texts = [f"{item['title']} {item['text']}" for item in given.described]
    return ids, numbers, texts, rated, [numbers[item] for item in given.to_rank]


def _fit(data):
    ids, numbers, texts, rated, to_rank = data
    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=2, dtype=np.float32)
    matrix = tfidf.fit_transform(texts)

    def weights(learn, user):
        rows, liked = rated[user]
        return learn(matrix[rows], liked).astype(np.float32)

    def best(scores, left_out):
        scores[left_out] = -np.inf
        top = np.argpartition(-scores, 10)[:10]
        return [(ids[number], float(scores[number])) for number in top[np.argsort(-scores[top])]]

    def lister(learn):
        return lambda user: best(matrix @ weights(learn, user), rated[user][0])

    @cache
    def by_word():
        return matrix.T.tocsr()

    @cache
    def profiles():
        """Two for each reader, of their filter's strongest words."""
        dense = np.array([weights(_rocchio, user) for user in rated] * 2)
        weakest = np.partition(dense, -PROFILE_WORDS)[:, [-PROFILE_WORDS]]
        return scipy.sparse.csr_matrix(np.where(dense >= weakest, dense, 0).T)

    def similar(item):
        return best((matrix[numbers[item]] @ by_word()).toarray()[0], numbers[item])

    def route(first):
        scores = tfidf.transform(texts[numbers[first] :][:ROUTED_AT_ONCE]) @ profiles()
        return np.transpose((scores > 0.02).nonzero()).tolist()

    def predict(user):
        return matrix[to_rank] @ weights(_svm, user)

    return *map(lister, (_svm, _ridge, _bayes, _rocchio)), similar, predict, route


def _count_terms(data):
    CountVectorizer().fit_transform(data[2])
    return [str]  # only its fit is timed


PEERS = [
    Peer(
        "scikit-learn",
        "sklearn",
        ("auto", "latent", "naive-bayes", "rocchio", "similar", "predict", "route"),
        _prepare,
        _fit,
    ),
    Peer("scikit-learn", "sklearn", ("terms",), _prepare, _count_terms),
]
