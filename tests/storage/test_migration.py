import tarfile
from pathlib import Path

from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.sealed import is_sealed
from kcli_storage.segment.files import OpenFiles
from tests.storage.test_cleaning_model import kills

OLD_DATA = Path(__file__).parents[1] / "reliability/data/format-1.tar.gz"


def opened(path):
    directory = DataDirectory(path, OpenFiles(64))
    directory.load()
    extents = {key: (log.start_offset, log.end_offset) for key, log in directory.logs.items()}
    directory.abandon()
    assert not (directory.damaged or directory.lost_checkpoint)
    return extents


def test_a_kill_at_any_step_of_the_migration_leaves_it_to_be_finished(tmp_path, monkeypatch):
    with tarfile.open(OLD_DATA) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(tmp_path)
    data = tmp_path / "data"

    def migrate():
        opened(data)
        yield

    copies = kills(migrate, data, tmp_path / "kills", monkeypatch)
    expected = opened(data)
    assert len(copies) > 5
    assert expected["orders", 0][0] == 15
    for copy in copies:
        assert opened(copy) == expected
        assert {is_sealed(each.read_bytes()) for each in copy.glob("*/log.bounds")} == {True}
