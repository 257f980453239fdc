"""Copy topics between clusters, so that a run that was cut short can be run again.

`job` prepares each topic and `run` moves its records. `progress` remembers what has been copied,
and `recovery` finds out what a run that was killed had sent. Dump and load use the rest too:
`clients` reads a cluster, `topics` makes the targets, and `writer` fills them.
"""

from kcli.client.copying.job import Copied, Copy, IncompleteCopyError

__all__ = ["Copied", "Copy", "IncompleteCopyError"]
