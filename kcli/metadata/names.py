"""What a topic may be called."""

MAX_NAME_LENGTH = 249
METADATA_TOPIC = "__cluster_metadata"
# A broker registers with this setting if `Orders-0` and `orders-0` are one folder to it.
DISK_IGNORES_CASE = "kcli.disk.ignores.case"
_ALLOWED = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")


def name_fault(name: str) -> str | None:
    """Say why a topic cannot have this name. A name becomes a folder's, so little may pass."""
    if len(name) > MAX_NAME_LENGTH:
        return f"it is too long: {len(name)} characters, of at most {MAX_NAME_LENGTH}"
    if not _ALLOWED.issuperset(name):
        return "its characters must be ASCII letters, digits, '.', '_' and '-'"
    if name in (".", "..", METADATA_TOPIC):
        return "it is reserved"
    return None if name else "it is empty"
