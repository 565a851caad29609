"""Items."""

from typing import Annotated, Any

from fastapi import Body

from recsys_api import replies
from recsys_api.routing import Batch, Call, Calls, open_to_tokens
from recsys_service import items
from recsys_service.fields import Id
from recsys_service.inputs import ItemChanges, ItemInput

router = Calls("items")


@router.post("/items", response_model=replies.Accepted)
def put_items(call: Call, body: Batch[ItemInput]) -> Any:
    """Add or change items. Fields left out keep their value, and null clears one."""
    if new := items.put_items(call.service, body):
        call.service.live.news.set()
    return {"received": len(body), "new": new}


@router.get("/items/{item}", response_model=replies.Item)
@open_to_tokens
def get_item(call: Call, item: Id) -> Any:
    return items.get_item(call.service, item, call.caller)


@router.patch("/items/{item}", response_model=replies.Item)
def patch_item(call: Call, item: Id, body: Annotated[ItemChanges, Body()]) -> Any:
    """Change an item that exists."""
    return items.patch_item(call.service, item, body)


@router.delete("/items/{item}", status_code=204)
def delete_item(call: Call, item: Id) -> None:
    """Users keep their feedback on it. Only `POST /v1/items` brings it back."""
    items.delete_item(call.service, item)
