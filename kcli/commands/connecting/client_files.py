"""A file of client properties, which is often a whole application's."""

import re

from kcli.client import java_properties
from kcli.commands.output.render import warn
from kcli.config.properties import read_properties

_DOTTED_NAME = re.compile(r"[a-z][a-z0-9_-]*(\.[\w-]+)+")
_CLASS = re.compile(r"[\w$]+(\.[\w$]+)+|[A-Z][\w$]*[a-z][\w$]*")
_SLIP_LIKENESS = 0.85
_SLIP_LETTERS = 2


def read_client_file(path: str) -> dict[str, str]:
    """Leave out, with a warning, what is meant for serializers, Streams or the application.

    A slip in a client's property stays, as does a stray line, and the client refuses them.
    """
    properties = read_settings_file(path)
    if foreign := sorted(name for name, text in properties.items() if _is_foreign(name, text)):
        warn(f"{path} has properties that no Kafka client reads: {', '.join(foreign)}.")
    properties = {name: text for name, text in properties.items() if name not in foreign}
    if "config.providers" in properties:
        from kcli.commands.connecting.config_providers import resolved

        properties = resolved(properties, path)
    if classes := [name for name, text in properties.items() if _needs_java(name, text)]:
        warn(f"{path} names Java classes, which kcli cannot load: {', '.join(classes)}.")
    properties = {name: text for name, text in properties.items() if name not in classes}
    if "partitioner.class" in classes and "partitioner" not in properties:
        properties["partitioner.class"] = "none"  # Any other would put keys in the wrong place.
    return properties


def _needs_java(name: str, text: str) -> bool:
    """Whether a client would refuse it. The other properties that name classes, it ignores."""
    if name == "partitioner.class":
        from kcli.client.producer.settings import ProducerSettings

        convert = ProducerSettings.declared[name].convert
    elif name == "partition.assignment.strategy":
        from kcli.client.consumer.settings import ConsumerSettings

        convert = ConsumerSettings.declared[name].convert
    else:
        return name == "interceptor.classes" and bool(text.strip())
    try:
        convert(text.strip())
    except ValueError:
        return all(_CLASS.fullmatch(part.strip()) for part in text.split(","))
    return False


def _is_foreign(name: str, text: str) -> bool:
    if name in java_properties.NAMES or name.startswith((*java_properties.PREFIXES, "kcli.")):
        return False
    # A word alone on its line may be the rest of a secret, which must not be shown.
    if not text or not _DOTTED_NAME.fullmatch(name):
        return False
    import difflib

    alike = [
        known for known in java_properties.NAMES if abs(len(known) - len(name)) <= _SLIP_LETTERS
    ]
    return not difflib.get_close_matches(name, alike, n=1, cutoff=_SLIP_LIKENESS)


def read_settings_file(path: str) -> dict[str, str]:
    """Read properties, without the quotes that people put around values.

    Java keeps them, and in a password or an id they may be meant, so there they stay.
    """
    properties = read_properties(path)
    for name, value in properties.items():
        text = value.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            if name.endswith(".id"):
                warn(f"the quotes around {name} in {path} are taken as part of it, as in Java.")
            elif not name.endswith("password"):
                properties[name] = text[1:-1]
    return properties
