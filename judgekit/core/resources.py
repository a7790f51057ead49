"""This release's version, and where bundled data and the cache live."""

import os
from pathlib import Path

__version__ = "0.1.0"
_PACKAGE = Path(__file__).parents[1]


def bundled(*parts: str) -> Path:
    """A bundled file or folder, by its path in the repository, such as `prompts/mmrc.j2`."""
    installed = _PACKAGE / "_data"
    return (installed if installed.is_dir() else _PACKAGE.parent).joinpath(*parts)


def cache_dir() -> Path:
    """The folder for everything that can be fetched or computed again. It may not exist yet."""
    if chosen := os.environ.get("JUDGEKIT_CACHE_DIR"):
        return user_path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("judgekit")


def user_path(location: str | os.PathLike[str]) -> Path:
    """A path with `~` expanded. Unlike `Path.expanduser`, it leaves an unknown user's as it is."""
    return Path(os.path.expanduser(location))  # noqa: PTH111
