"""What every game builds on. Numba loads only when a game is first played, but its cache is keyed on these sources."""

import hashlib
from pathlib import Path

KERNEL_FOLDERS = [Path(__file__).parents[1] / name for name in ("core", "games")]


def digest_of(folder: Path) -> bytes:
    """Changes whenever a Python file below `folder` does."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("[!.]*.py")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


# Taken on import: after an upgrade under a running process, its old modules must not be cached as the new ones.
KERNEL_DIGEST = b"".join(map(digest_of, KERNEL_FOLDERS))
