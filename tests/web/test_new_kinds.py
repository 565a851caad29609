"""A kind of source or of channel takes what docs/architecture.md says, and nothing more."""

import time
from typing import Literal

from pydantic import TypeAdapter

from recsys_profiles.inboxes import Entry
from recsys_service.articles import addresses
from recsys_service.callers import OPERATOR
from recsys_service.delivery import kinds
from recsys_service.delivery.base import ChannelSpec, DeliveryFailed
from recsys_service.delivery.channels import add_channel
from recsys_service.delivery.sending import deliver_due
from recsys_service.sources.articles import Article, Polled
from tests.support import poll_all, titles


def test_a_new_kind_of_source(service, api, reader, monkeypatch):
    monkeypatch.setitem(addresses.kinds(), "pigeon", addresses.Kind(lambda poll: Polled([Article(title=poll.url)])))
    api.post("/users/ann/subscriptions", {"url": "pigeon://loft/1"})
    poll_all(service)
    assert titles(api, "ann") == ["pigeon://loft/1"]
    assert all("pigeon://loft/1" in reader.get(page).text for page in ("/", "/sources"))


def test_a_new_kind_of_channel(service, api, reader, operator, monkeypatch):
    class Pigeon(ChannelSpec):
        kind: Literal["pigeon"]

        @property
        def receiver(self):
            return "the loft"

        def start(self, service, user, caller):
            return {}

        def send(self, service, channel, rows):
            if rows[0][0].item == "heavy":
                raise DeliveryFailed("it is too heavy")

    monkeypatch.setattr(kinds, "_ANY", TypeAdapter(Pigeon))
    add_channel(service, "ann", Pigeon(kind="pigeon"), OPERATOR)
    api.post("/items", [{"id": "light"}, {"id": "heavy"}])
    service.store.inboxes.deliver({"ann": [Entry(item, ["a"], [], 1, time.time()) for item in ("light", "heavy")]})
    deliver_due(service)
    (channel,) = api.get("/users/ann/channels")["channels"]
    assert (channel["sent"], channel["state"]) == (1, "failing")
    for page in (reader.get("/alerts/delivery"), operator.get("/console/alerts/deliveries")):
        assert "Pigeon" in page.text
        assert "It is too heavy" in page.text
