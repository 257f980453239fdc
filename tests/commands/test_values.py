"""Values of flags that are empty, oddly signed or huge."""

import threading

import pytest

from kcli.commands.framework.options import parse_wait_s, parse_whole
from tests.support.tools import run


@pytest.mark.parametrize(
    "words",
    [
        ("home", ""),
        ("dump-log", "--files", ""),
        ("dump-log", "--files", ",", ""),
        ("cluster", "destroy", "--dir", ""),
    ],
)
def test_an_unset_variable_is_not_taken_for_a_path(words, tmp_path):
    env = {"KCLI_CLUSTER_DIR": str(tmp_path / "cluster")}
    run("kcli", *words, status=2, cwd=tmp_path, env=env)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["", "+", "+-5", "--5", "1_0", "1.0", "\u0663"])
def test_only_a_sign_and_digits_make_a_whole_number(text):
    with pytest.raises(ValueError, match="not a whole number"):
        parse_whole(text, -10)


@pytest.mark.parametrize("text", ["99999999999d", "P99999999999W"])
def test_any_duration_can_be_waited_for(text):
    assert 365 * 86_400 < parse_wait_s(text) < threading.TIMEOUT_MAX
