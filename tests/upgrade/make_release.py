"""Makes the archive of what a release leaves behind. Run it on that release's code, with the archive's name."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import Recsys, two_tastes, wait_for

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recsys, (items, feedback) = Recsys(folder := Path(scratch)), two_tastes()
        with recsys.serving() as api:
            api.post("/items", [*items, {"id": "unrated", "title": "Space, unrated", "published": 1_600_000_000}])
            api.post("/feedback", [row | {"time": 1_600_001_000 + 600 * n} for n, row in enumerate(feedback)])
            job = api.post("/train")["job"]
            wait_for(lambda: api.get(f"/jobs/{job}")["finished"], 600)
        with recsys.serving("api") as api:  # with no worker, nothing is trained again
            recsys.run("models", "pin")
            api.post("/items", {"id": "newer", "title": "Space, newer", "published": 1_600_000_000})
            wait_for(lambda: not api.get("/status")["backlog"])
            routes = ["/reports", "/users/space-fan0/feedback"]
            for model in api.get("/status")["models"]:
                routes += [f"/users/{user}/recommendations?model={model}" for user in ("space-fan0", "cooking-fan3")]
            routes += ["/items/space1/similar?model=als"]
            headers = {"Authorization": f"Bearer {api.key}"}
            replies = {
                route: api.http.get("/v1" + route, headers=headers).raise_for_status().json() for route in routes
            }
            recsys.run("export", folder / "export")
        (folder / "replies.json").write_text(json.dumps(replies))
        for leftover in [folder / "output", *folder.rglob("*.log"), *folder.rglob("*.lock"), *folder.rglob("*.conf")]:
            leftover.unlink()
        shutil.make_archive(sys.argv[1], "xztar", folder, owner="root", group="root")
