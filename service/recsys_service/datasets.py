"""What training and evaluation read: the whole store, or files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recsys.catalogue import Catalogue
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.errors import InvalidInput
from recsys.frames import Numbered
from recsys.profiles import user_key
from recsys_profiles import records
from recsys_service.following import as_document, follow_items, read_documents
from recsys_service.importing import changes_in_file, without_repeated_ids
from recsys_service.lessons import Lessons
from recsys_service.reading.feedback import read_feedback
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.records import read_items
from recsys_service.service import Service
from recsys_service.settings import Settings


def read_dataset(service: Service) -> tuple[Dataset, Catalogue]:
    """All but the items' words, which `with_texts` adds."""
    store = service.store
    keys: list[int] = []
    attributes: dict[int, dict[str, Any]] = {}
    # One growing buffer: many small ones would stay in the process's heap for the rest of the training.
    logs, sizes, lessons = bytearray(), [0], Lessons(service)
    for users in store.users.batches():
        places = {}
        for user, own, declared in zip(users, store.feedback.logs(users), store.users.declared(users), strict=True):
            if len(own):
                if declared.get("attributes"):
                    attributes[len(keys)] = declared["attributes"]
                places[user] = len(keys)
                keys.append(user_key(user))
                logs += own.data
                sizes.append(len(own))
        lessons.read(places)
    head = store.head()  # after the logs, so that it covers every number in them
    follow_items(store, catalogue := Catalogue(), 0, head.items)
    starts = np.cumsum(sizes)
    feedback = records.as_feedback(np.frombuffer(logs, records.RECORD))
    events, weighting = store.feedback.events.between(0, head.events), service.settings.weighting(head.scale)
    data = Dataset(feedback, starts, np.array(keys, np.int64), events, weighting, len(catalogue), attributes=attributes)
    data = replace(data, preferences=lessons.preferences(events, weighting), ignored=lessons.ignored)
    return replace(data, published=catalogue.dates(np.arange(len(catalogue)))), catalogue


def with_texts(service: Service, data: Dataset, catalogue: Catalogue) -> Dataset:
    return replace(data, texts=Texts.fit(read_documents(service.store, catalogue.ids), service.settings.stemming))


def read_files(settings: Settings, path: Path, items: Path | None, options: ReadOptions) -> tuple[Dataset, list[str]]:
    """As an import would read them, with its notes on how. `options` are those of the file of feedback."""
    file = read_feedback(path, options, settings.rating_scale)
    rows = without_repeated_ids(file.rows)
    notes, documents = [f"{path.name}: {note}" for note in file.notes], {}
    published: dict[str, float] = {}
    if items:
        described = read_items(items, ReadOptions())
        notes += [f"{items.name}: {note}" for note in described.notes]
        for item, given in changes_in_file(described.rows):
            documents[item] = as_document({name: value for name, value in given.items() if value})
            published[item] = (given.get("published") or np.nan) / 1e6
        if documents.keys().isdisjoint(rows["item"].unique()):
            raise InvalidInput(f"no id in {items.name} is that of an item in {path.name}")
    rows = rows.with_columns(pl.col("time") / 1e6)
    return Numbered.of(rows, documents, published, settings.weighting(file.scale), settings.stemming).data, notes
