"""A copy of the source and the tests, in which bugs are planted one at a time."""

import os
import re
import shutil
import subprocess
import sys
from itertools import count

import pytest

from tests.mutants.table import ROOT

# A bug that only uses a name which the source no longer has says nothing of the tests.
_STALE_NAME = re.compile(r"NameError|AttributeError: (?!'NoneType'|'Pending')")


class SourceCopy:
    def __init__(self, folder):
        self._folder, self._seconds = folder, count(1)
        for name in ("kcli", "storage", "tests"):
            shutil.copytree(ROOT / name, folder / name)
        shutil.copy(ROOT / "pyproject.toml", folder)

    def failure_with(self, mutant):
        """Return the first of its tests that fails while the bug is planted, if any."""
        path = self._folder / mutant.file
        source = path.read_text()
        self._write(path, mutant.plant(source))
        try:
            return self.first_failure([mutant.test])
        finally:
            self._write(path, source)

    def first_failure(self, tests):
        paths = os.pathsep.join([str(self._folder), str(self._folder / "storage")])
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-qx", "--tb=line", "-m", "not slow", *tests],
            cwd=self._folder,
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )
        if run.returncode == pytest.ExitCode.OK:
            return None
        if run.returncode != pytest.ExitCode.TESTS_FAILED or _STALE_NAME.search(run.stdout):
            raise RuntimeError(f"{tests} could not run:\n{run.stdout}{run.stderr}")
        return re.search(r"^(?:FAILED|ERROR) (tests/.+?)(?: - .*)?$", run.stdout, re.MULTILINE)[1]

    def _write(self, path, source):
        path.write_text(source)
        # Cached bytecode is known by its source's size and second, which two versions may share.
        second = next(self._seconds)
        os.utime(path, (second, second))
