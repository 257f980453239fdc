"""Notices a topic that was deleted and is back, as happens when a client goes on using it."""

import time

from kcli.client.admin.topics import TopicDescription

_NEWS_S = 300
_DELETED = "deleted"  # No topic has this id.


class Recreations:
    def __init__(self) -> None:
        self._ids: dict[str, str | None] = {}
        self._noticed_at: dict[str, float] = {}

    def is_recreated(self, topic: TopicDescription) -> bool:
        """Note the topic's id. True for some minutes after it has changed."""
        if self._ids.setdefault(topic.name, topic.id) != topic.id:
            self._ids[topic.name], self._noticed_at[topic.name] = topic.id, time.monotonic()
        noticed_at = self._noticed_at.get(topic.name)
        return noticed_at is not None and time.monotonic() - noticed_at < _NEWS_S

    def note_deletion(self, topic: TopicDescription) -> None:
        # A broker may list it a while longer, which only its id tells from a new one.
        self._ids[topic.name] = topic.id or _DELETED
        self._noticed_at.pop(topic.name, None)

    def note_creation(self, name: str) -> None:
        """One that the user made is no news."""
        self._ids.pop(name, None)
        self._noticed_at.pop(name, None)
