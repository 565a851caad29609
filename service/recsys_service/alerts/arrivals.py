"""Items in the forms that alerts need, each made when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from recsys.catalogue import Catalogue
from recsys.routing.interest_vectors import Vectors
from recsys_service.following import as_document, as_item
from recsys_service.service import Service


class Arrivals:
    """A few hundred items as the store keeps them, on their way through the alerts."""

    def __init__(self, service: Service, rows: Sequence[dict[str, Any]]) -> None:
        self._service, self.rows, self.documents = service, rows, list(map(as_document, rows))

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors.of(self.documents, self._service.live.view().texts)

    @cached_property
    def catalogue(self) -> Catalogue:
        items = {place: as_item(row | {"audiences": ()}) for place, row in enumerate(self.rows)}
        (catalogue := Catalogue()).update(list(map(str, items)), items)
        return catalogue
