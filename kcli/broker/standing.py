"""A broker's `standing.properties`: what its next registration must say."""

import logging
from pathlib import Path
from typing import NamedTuple

from kcli.common.errors import KcliError
from kcli.config.properties import format_properties, parse_properties
from kcli.protocol.internal.control import Tail
from kcli_storage.disk import read_if_present, write_durably
from kcli_storage.errors import DiskError
from kcli_storage.sealed import seal, unseal

logger = logging.getLogger(__name__)


class Standing(NamedTuple):
    tail: Tail = Tail.WHOLE  # Whether anything may have been lost since the last registration.
    metadata_offset: int = 0  # How much of the metadata log it has seen.
    node_id: int | None = None  # In case `meta.properties` is lost.
    broker_epoch: int = 0  # Of its last registration.


def read_standing(path: Path) -> Standing | None:
    """Return None if the file is missing or damaged. Raises DiskError."""
    try:
        values = parse_properties(unseal(read_if_present(path)).decode())
        node_id = int(values["node.id"]) if "node.id" in values else None
        epoch = int(values.get("broker.epoch", 0))
        return Standing(Tail[values["tail"]], int(values["metadata.offset"]), node_id, epoch)
    except OSError as error:
        raise DiskError("read", path, error) from error
    except (KeyError, ValueError, KcliError):
        return None


def write_standing(path: Path, standing: Standing) -> bool:
    """Return whether it was written. A full disk must still serve reads."""
    values = {"tail": standing.tail.name, "metadata.offset": str(standing.metadata_offset)}
    values["broker.epoch"] = str(standing.broker_epoch)
    if standing.node_id is not None:
        values["node.id"] = str(standing.node_id)
    try:
        write_durably(path, seal(format_properties(values).encode()))
    except OSError as error:
        logger.error("%s", DiskError("write", path, error))
        return False
    return True
