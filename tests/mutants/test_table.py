import pytest

from tests.mutants.source_copy import SourceCopy
from tests.mutants.table import ROOT, read_mutants


def test_every_bug_can_still_be_planted():
    """If a rule has moved, move its bug too, and run `make mutants ARGS=WORD` with its name."""
    for mutant in read_mutants():
        assert mutant.plant(source := (ROOT / mutant.file).read_text()) != source, mutant.name


def test_every_bug_names_a_test_that_exists():
    for mutant in read_mutants():
        file, _, test = mutant.test.partition("::")
        assert f"def {test.partition('[')[0]}(" in (ROOT / file).read_text(), mutant.name


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return SourceCopy(tmp_path_factory.mktemp("source"))


@pytest.mark.slow
@pytest.mark.parametrize("mutant", read_mutants("simulation:"), ids=lambda each: each.name)
def test_the_simulation_catches(mutant, copy):
    assert copy.failure_with(mutant)
