import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "spared"),
    [
        ("recsys_workers.scheduler, recsys_workers.worker", {"numba", "polars", "httpx"}),
        ("recsys_service.status, recsys_service.clicks", {"numba", "polars", "httpx"}),
        ("recsys_service.backup, recsys_service.reading.records, recsys_service.reading.feedback", {"numba", "httpx"}),
        ("recsys_service.articles.ingest, recsys_service.sources.archives", {"numba", "polars", "httpx"}),
        ("recsys.standalone, recsys_api.app", {"scipy.linalg"}),  # which numba loads as soon as any kernel runs
    ],
)
def test_slow_libraries_are_not_loaded_without_need(modules, spared):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert not spared & set(loaded.split())
