"""What git knows of the current folder. Outside a repository, or without git, it knows nothing."""

import subprocess

from judgekit.core.types import digest


def commit_of(revision: str = "HEAD") -> str | None:
    """The full hash of a commit that is named in any way that git understands."""
    name = f"{revision}^{{commit}}"
    return _git("rev-parse", "--verify", "--quiet", "--end-of-options", name) or None


def uncommitted_changes() -> str | None:
    """A hash of the changes to tracked files, if there are any."""
    changes = _git("diff", "--no-ext-diff", "HEAD")
    return digest(changes) if changes else None


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
