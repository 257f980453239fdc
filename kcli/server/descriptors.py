"""Makes an import that lacks a file descriptor fail as other work on files does."""

import errno
import os

from kcli_storage.errors import DiskError


class ImportGuard:
    """A finder for `sys.meta_path` that finds nothing, but raises DiskError if no file can open.

    A node imports much of its code on first use. Python would raise an OSError or an ImportError,
    which is taken for a bug; what meets a DiskError refuses its request, or tries again later.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        try:
            os.close(os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise DiskError("load", name, error) from error
