"""Locks, atomic writes and the user's folders."""

import errno
import fcntl
import os
import sys

import pytest

from kcli.common.files import data_folder, is_locked, lock_file, locked_folder, state_folder
from kcli_storage.disk import replace_file


def test_a_lock_lasts_until_its_file_is_closed(tmp_path):
    path = tmp_path / "lock"
    assert not is_locked(path)
    with lock_file(path):
        assert is_locked(path)
        with pytest.raises(BlockingIOError):
            lock_file(path, timeout_s=0.03)
    assert not is_locked(path)
    lock_file(path, timeout_s=0).close()


def test_the_locks_are_those_of_earlier_releases(tmp_path):
    with (tmp_path / "lock").open("w") as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        assert is_locked(tmp_path / "lock")
    with locked_folder(tmp_path / "a" / "b") as made:
        theirs = os.open(tmp_path / "a" / "b", os.O_RDONLY)
        with pytest.raises(BlockingIOError):
            fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.close(theirs)
    with locked_folder(tmp_path / "a" / "b") as made_again:
        assert (made, made_again) == (True, False)


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    replace_file(path := tmp_path / "file", b"old", mode=0o600)
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match="No space"):
        replace_file(path, b"new")
    assert ([*tmp_path.iterdir()], path.read_bytes()) == ([path], b"old")
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("platform", "data"), [("linux", ".local/share"), ("darwin", "Library/Application Support")]
)
def test_the_users_folders(monkeypatch, platform, data):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("XDG_STATE_HOME", "")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert state_folder("resets") == "/home/me/.local/state/kcli/resets"
    assert data_folder("cluster") == f"/home/me/{data}/kcli/cluster"
    monkeypatch.setenv("XDG_STATE_HOME", "/state")
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert (state_folder("a"), data_folder("b")) == ("/state/kcli/a", "/data/kcli/b")
