"""Runs storage's long work on the event loop, a little at a time."""

from kcli.broker.logs import InThread
from kcli.common.clock import Clock, sleep
from kcli_storage.log.steps import Steps

# A request may need several turns of the loop, on several brokers.
SLICE_MS = 2


async def pace(steps: Steps[None], clock: Clock, run: InThread) -> None:
    """Take every step, and raise what they raise."""
    failure = None
    pause_at_ms = clock.now_ms() + SLICE_MS
    while True:
        try:
            job = steps.throw(failure) if failure else next(steps)
        except StopIteration:
            return
        failure = None
        if job:
            failure = await run(job)
        elif clock.now_ms() >= pause_at_ms:
            await sleep(clock, 0)
        else:
            continue
        pause_at_ms = clock.now_ms() + SLICE_MS
