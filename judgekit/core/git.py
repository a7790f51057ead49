"""What git knows of the current folder. Outside a repository, or without git, it knows nothing."""

import os
import subprocess
from pathlib import Path

from judgekit.core.types import digest


def commit_of(revision: str = "HEAD") -> str | None:
    """The full hash of a commit that is named in any way that git understands."""
    name = f"{revision}^{{commit}}"
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", name) or None


def uncommitted_changes() -> str | None:
    """A hash of the changes to tracked files, if there are any."""
    changes = _git("diff", "--no-ext-diff", "HEAD")
    return digest(changes) if changes else None


def untracked_sources() -> list[tuple[str, int]]:
    """Each new file of code or settings, with its time. Logs change with every run, so not they."""
    patterns = [
        f"*.{suffix}" for suffix in ("py", "js", "ts", "j2", "prompt", "toml", "yaml", "yml")
    ]
    names = _git("ls-files", "-z", "--others", "--exclude-standard", "--", *patterns).split("\0")
    return [(name, Path(name).lstat().st_mtime_ns) for name in names if os.path.lexists(name)]


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
