"""What an operator looks at beside the status: past trainings, failing sources, and a user's lists."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from recsys_service.articles.sources import describe_sources
from recsys_service.callers import OPERATOR
from recsys_service.feedback import list_feedback
from recsys_service.fields import page_of_ids
from recsys_service.inputs import checked
from recsys_service.list_options import ListOptions
from recsys_service.lists import recommend
from recsys_service.service import Service
from recsys_service.status import describe_job

_SOURCES_AT_ONCE = 500
_LATEST_FEEDBACK = 10


def list_trainings(service: Service) -> list[dict[str, Any]]:
    """Every job that is remembered, newest first, with the `seconds` that it took and its `report`, if it has them."""
    jobs = service.store.jobs.recent()
    return [
        describe_job(job) | {"seconds": job.finished and job.started and job.finished - job.started, "report": report}
        for job, report in zip(jobs, service.store.jobs.reports([job.id for job in jobs]), strict=True)
    ]


def list_failing_sources(service: Service, n: int, cursor: str | None) -> dict[str, Any]:
    """Those whose last poll failed."""
    ids, following = page_of_ids(lambda after, most: list(islice(_failing_sources(service, after), most)), n, cursor)
    return {"sources": describe_sources(service, ids), "next": following}


def _failing_sources(service: Service, after: str | None) -> Iterator[str]:
    sources = service.store.sources
    while ids := sources.page(after, _SOURCES_AT_ONCE):
        yield from (source for source, fields in zip(ids, sources.read(ids), strict=True) if fields.get("last_error"))
        after = ids[-1]


def compare_lists(service: Service, user: str, models: Sequence[str], n: int) -> dict[str, Any]:
    """The user's list by each model, with reasons, and their latest feedback. Nothing counts as shown."""
    options = [checked(ListOptions, {"model": model, "n": n, "explain": True, "record": False}) for model in models]
    lists: list[dict[str, Any]] = [recommend(service, user, own, OPERATOR) | {"asked": own.model} for own in options]
    feedback = list_feedback(service, user, _LATEST_FEEDBACK, None)["feedback"]
    catalogue = service.live.view().catalogue
    return {
        "is_known": service.store.users.exists(user),
        "lists": lists,
        "shared": set.intersection(*({item["id"] for item in listed["items"]} for listed in lists)),
        "feedback": [row | {"title": catalogue[catalogue.numbers[row["item"]]].title} for row in feedback],
    }
