import pytest

from kcli.common.errors import ConfigError
from kcli.config import settings as s


class Base(s.Settings):
    count = s.int32("batch.count", 5, "", minimum=1)
    fast = s.boolean("fast", False, "")


class Sending(Base):
    noun = "producer property"
    mode = s.string("mode", "Safe", "", choices=("Safe", "Quick"), any_case=True)
    share = s.double("share", 0.5, "")
    kinds = s.strings("kinds", ("a",), "", choices=("a", "b"))
    limit = s.optional(s.int64("limit", 0, ""))


def test_values_are_typed_and_default():
    given = {"batch.count": " +7 ", "fast": "TRUE", "mode": "quick", "kinds": "b , a"}
    sending = Sending(given)
    assert (sending.count, sending.fast, sending.mode) == (7, True, "Quick")
    assert (sending.kinds, sending.share, sending.limit) == (("b", "a"), 0.5, None)
    assert sending.given == given
    assert list(Base.declared) == ["batch.count", "fast"]


def test_python_values_stand_for_their_text():
    sending = Sending({"batch.count": 7, "fast": True, "kinds": ["a", "b"], "limit": None})
    assert sending.given == {"batch.count": "7", "fast": "true", "kinds": "a,b"}


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        *(("batch.count", text, "a whole number") for text in ("", "1.0", "1_0", "²", "0x1", "-")),
        ("batch.count", "0", "at least 1"),
        ("batch.count", "2147483648", "at most 2147483647"),
        ("fast", "yes", "true or false"),
        ("mode", "slow", "one of: Safe, Quick"),
        *(("share", text, "a number from 0 to 1") for text in ("nan", "1.1", "half")),
        ("kinds", "a,", "a list of: a, b"),
    ],
)
def test_a_bad_value_is_named_with_its_setting_and_rule(name, value, rule):
    with pytest.raises(ConfigError) as raised:
        Sending({name: value})
    assert str(raised.value) == f"Invalid value {value!r} for {name}: it must be {rule}."


@pytest.mark.parametrize("given", [{"limit": "9" * 100_000}, {"\x1b[2J" * 50_000: "1"}])
def test_a_message_is_short_and_printable_whatever_was_given(given):
    with pytest.raises(ConfigError) as raised:
        Sending(given)
    assert len(str(raised.value)) < 300
    assert str(raised.value).isprintable()


def test_an_unknown_name_gets_the_nearest_known_one():
    with pytest.raises(ConfigError, match=r"producer property 'batch\.cuont'.*mean batch\.count"):
        Sending({"batch.cuont": "1"})
