"""Where gamedsl keeps its bundled games, and what it can rebuild."""

import os
from importlib.resources import files
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("GAMEDSL_CACHE_DIR") or platformdirs.user_cache_dir("gamedsl"))


def bundled_games() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("gamedsl.games"))).glob("*.game"))}
