"""Where gamedsl keeps what it can rebuild."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("GAMEDSL_CACHE_DIR") or platformdirs.user_cache_dir("gamedsl"))
