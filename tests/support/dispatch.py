"""Enter a node as a connection does, but with no socket."""

from kcli.broker.requests.session import CloseConnection, Session
from kcli.common.pending import Pending
from kcli.protocol.framing import SIZE
from kcli_storage.segment.slices import FileSlice


class StrictSession(Session):
    """What the daemon would log as a bug fails the test."""

    def __init__(self):
        super().__init__("PLAINTEXT", "127.0.0.1")

    def abort(self, error):
        if not isinstance(error, CloseConnection):
            raise error
        self.close()


def pending(outcome):
    return outcome if isinstance(outcome, Pending) else Pending.of(outcome)


def unframed(parts):
    return b"".join(p.read() if isinstance(p, FileSlice) else p for p in parts)[SIZE.size :]


def exchange(dispatcher, session, frame):
    """Return the pending frame of the response, or None for none. Neither frame has its size."""
    try:
        ctx, outcome = dispatcher.dispatch(session, memoryview(frame))
    except CloseConnection as error:
        session.abort(error)
        return Pending.of(None)
    return pending(outcome).map(lambda response: response and unframed(ctx.encode(response)))
