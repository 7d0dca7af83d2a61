"""Joins the cluster in RAY_ADDRESS, or else starts a Ray instance that uses only loopback."""

import os
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def ray_session() -> Iterator[None]:
    """Enter before importing Ray, which reads settings at import. A local instance modifies os.environ."""
    is_local = not os.environ.get("RAY_ADDRESS")
    with tempfile.TemporaryDirectory() as home:
        if is_local:
            if "ray" in sys.modules:
                raise RuntimeError("import Ray inside ray_session(), not before it")
            # Even with usage statistics off, Ray queries cloud metadata services unless it finds this file.
            Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
            os.environ.update(
                PYTHONUSERBASE=site.getuserbase(),
                HOME=home,
                RAY_USAGE_STATS_ENABLED="0",
                # Despite its name, this applies on Linux: Ray uses 127.0.0.1, and looks up no route to 8.8.8.8.
                RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            )
        import ray

        # Without TPU=0, Ray would query Google's metadata service about any TPU that it detects.
        with ray.init("local", include_dashboard=False, resources={"TPU": 0}) if is_local else ray.init():
            yield
