"""Plants each bug in a copy of the source, and fails unless its test then fails.

`python -m tests.mutants WORD...` takes only the bugs whose names have one of the words.
"""

import sys
import tempfile
from pathlib import Path

from tests.mutants.source_copy import SourceCopy
from tests.mutants.table import read_mutants


def main(words, folder):
    if not (mutants := read_mutants(*words)):
        sys.exit("No bug has one of these words in its name.")
    copy = SourceCopy(folder)
    if failure := copy.first_failure(sorted({each.test for each in mutants})):
        sys.exit(f"{failure} fails with no bug planted.")
    survivors = 0
    for mutant in mutants:
        failure = copy.failure_with(mutant)
        survivors += not failure
        print(f"{mutant.name}\n    {failure or 'SURVIVED'}", flush=True)
    print(f"{len(mutants)} planted, {survivors} survived")
    return bool(survivors)


with tempfile.TemporaryDirectory() as folder:
    sys.exit(main(sys.argv[1:], Path(folder)))
