"""What a request needs the right to do, in the terms of Kafka's ACLs (KIP-11).

Each API declares its rights. No authorizer checks them: every client may do everything.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any

from kcli.protocol.schema import Struct, fields_of


class AclOperation(IntEnum):
    READ = 3
    WRITE = 4
    CREATE = 5
    DELETE = 6
    ALTER = 7
    DESCRIBE = 8
    CLUSTER_ACTION = 9
    DESCRIBE_CONFIGS = 10
    ALTER_CONFIGS = 11
    IDEMPOTENT_WRITE = 12


class ResourceType(IntEnum):
    TOPIC = 2
    GROUP = 3
    CLUSTER = 4
    TRANSACTIONAL_ID = 5


READ, WRITE, CREATE, DELETE, ALTER, DESCRIBE = map(AclOperation, range(3, 9))
CLUSTER_ACTION, DESCRIBE_CONFIGS, ALTER_CONFIGS, IDEMPOTENT_WRITE = map(AclOperation, range(9, 13))
TOPIC, GROUP, CLUSTER, TRANSACTIONAL_ID = map(ResourceType, range(2, 6))


def _bits(*operations: AclOperation) -> int:
    """With these, every kind of resource can be described and have its settings changed."""
    return sum(1 << each for each in (*operations, DESCRIBE, DESCRIBE_CONFIGS, ALTER_CONFIGS))


# For the fields that say what a client may do with a resource (KIP-430): all that applies to it.
TOPIC_OPERATIONS = _bits(READ, WRITE, CREATE, DELETE, ALTER)
GROUP_OPERATIONS = _bits(READ, DELETE)
CLUSTER_OPERATIONS = _bits(CREATE, ALTER, CLUSTER_ACTION, IDEMPOTENT_WRITE)
OPERATIONS_NOT_ASKED = -(2**31)

# Takes the request's context, the request, and the part of it that names a resource.
Condition = Callable[[Any, Any, Any], object]


class Right:
    """An operation on each resource that the request names at `paths`, such as "topics.name".

    With no path it is on the cluster, or on any one resource of its type. It is needed only
    `when` a condition holds, and not by a client that has the right `unless`. `shown` has the
    paths in the response of resources that a client sees only with this right.
    """

    def __init__(
        self,
        operation: AclOperation,
        resource_type: ResourceType,
        *paths: str,
        when: Condition = lambda *_: True,
        unless: "Right | None" = None,
        shown: tuple[str, ...] = (),
    ) -> None:
        self.operation, self.resource_type, self.paths = operation, resource_type, paths
        self.when, self.unless, self.shown = when, unless, shown

    def resources(self, ctx: Any, request: Struct) -> list[str | bytes]:
        """The names, or the topics' ids, on which this request needs the right."""
        return [
            name
            for path in self.paths
            for item, name in _follow(request, path, ctx.version)
            if self.when(ctx, request, item)
        ]


class _Anyone:
    """The rights of an API that Kafka serves to every client."""


ANYONE = _Anyone()
Rights = list[Right] | _Anyone


def config_rights(operation: AclOperation) -> list[Right]:
    """The settings of brokers, their loggers and client metrics count as the cluster's."""

    def on(resource_type: ResourceType, *kinds: int) -> Right:
        def is_of_kind(_ctx: object, _request: object, resource: Any) -> bool:
            return resource.resource_type in kinds

        return Right(operation, resource_type, "resources.resource_name", when=is_of_kind)

    return [on(TOPIC, 2), on(GROUP, 32), on(CLUSTER, 4, 8, 16)]


def _follow(item: Struct, path: str, version: int) -> Iterator[tuple[Struct, Any]]:
    """Yield each value at `path` that this version carries, with the struct that holds it."""
    name, _, rest = path.partition(".")
    field = {each.name: each for each in fields_of(type(item))}[name]
    value = getattr(item, name)
    if value is not None and field.since <= version <= field.until:
        for each in value if isinstance(value, list) else [value]:
            yield from _follow(each, rest, version) if rest else [(item, each)]
