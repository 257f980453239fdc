"""One set of properties, for a job that needs several clients."""

from collections.abc import Mapping
from typing import NamedTuple

from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.producer.settings import ProducerSettings

# The job's clients must not commit for, or fence, the application whose file this is.
_IDENTITIES = ("group.", "enable.auto.commit", "transactional.id")


class PropertiesByClient(NamedTuple):
    admin: dict[str, str]
    producer: dict[str, str]
    consumer: dict[str, str]


def split_properties(properties: Mapping[str, str]) -> PropertiesByClient:
    """Leave out for each client what only another takes. Each gets what none declares."""
    producing = ProducerSettings.declared.keys() - ConsumerSettings.declared.keys()
    consuming = ConsumerSettings.declared.keys() - ProducerSettings.declared.keys()
    usable = {name: text for name, text in properties.items() if not name.startswith(_IDENTITIES)}

    def without(names: set[str]) -> dict[str, str]:
        return {name: text for name, text in usable.items() if name not in names}

    return PropertiesByClient(
        without(producing | consuming), without(consuming), without(producing)
    )
