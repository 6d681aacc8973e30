"""File locks that end with their holder, on any file system."""

import errno
import sys
import tempfile
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease

LEASE_SECONDS = 30.0


@cache
def has_native_locks(folder: Path) -> bool:
    """Lustre and NFS are often mounted without `flock`."""
    if sys.platform != "win32":
        import fcntl

        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                fcntl.flock(probe.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Taking the lock itself will report any other fault.
            return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


def file_lock(path: Path, timeout: float = -1) -> BaseFileLock:
    """Without `flock` it is a lease, which others take over if its holder stops renewing it."""
    if has_native_locks(path.parent.absolute()):
        return FileLock(path, timeout=timeout, fallback_to_soft=False)
    return SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_SECONDS, timeout=timeout)
