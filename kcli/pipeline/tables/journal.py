"""Says which files hold a pipeline's tables and result. Saving it is what makes a step count."""

import json
from dataclasses import asdict, dataclass, field

from kcli.pipeline.errors import PipelineError
from kcli.pipeline.spark.folders import spark_location
from kcli.pipeline.state.checkpoint import RESET, Checkpoint

FOLDER = "tables"
_FILE = "journal.json"


@dataclass
class StoreState:
    """`segments` has the bytes of each folder of Parquet files, oldest first."""

    schema: str = ""
    segments: dict[str, int] = field(default_factory=dict)
    version: int = 0
    # The rest are a table's: how it was decoded, its key's columns, the last batch that changed
    # it, and by topic, its last truncate and how far it is read ahead of a stream.
    decoding: str = ""
    key: list[str] = field(default_factory=list)
    batch: int = -1
    truncates: dict[str, int] = field(default_factory=dict)
    offsets: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass
class StoredDelivery:
    """Changes that are stored before the sink gets them, so that a replay gives it the same."""

    step: int
    segment: str
    schema: str
    query: str
    is_retry: bool = False


@dataclass
class JournalState:
    """A step is one write to the sink. `deliveries` are those of `batch`, and `query` a digest.

    `retried` has rows that the sink rejected, as JSON. The next batch sends their keys again.
    """

    batch: int = -1
    tables_batch: int = -1
    step: int = -1
    query: str = ""
    key: str = ""
    sink_has_unknown_rows: bool = False
    stores: dict[str, StoreState] = field(default_factory=dict)
    deliveries: list[StoredDelivery] = field(default_factory=list)
    retried: list[str] = field(default_factory=list)


class TableJournal:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.state = checkpoint, JournalState()
        text = checkpoint.folder.read(f"{FOLDER}/{_FILE}")
        if text is None:
            return
        try:
            saved = json.loads(text)
            saved["stores"] = {name: StoreState(**s) for name, s in saved["stores"].items()}
            saved["deliveries"] = [StoredDelivery(**each) for each in saved["deliveries"]]
            self.state = JournalState(**saved)
        except (ValueError, TypeError, KeyError, AttributeError):
            problem = f"{checkpoint.location}/{FOLDER}/{_FILE} is damaged, or is from a later kcli."
            raise PipelineError(problem, hint=RESET) from None

    def location(self, segment: str) -> str:
        return spark_location(self.checkpoint.location, f"{FOLDER}/{segment}")

    def save(self) -> None:
        """Also deletes the segments that were merged, or that a killed run left."""
        folder, state = self.checkpoint.folder, self.state
        folder.write(f"{FOLDER}/{_FILE}", json.dumps(asdict(state), indent=2) + "\n")
        kept = {name for store in state.stores.values() for name in store.segments}
        kept |= {delivery.segment for delivery in state.deliveries}
        for name in folder.names(FOLDER):
            if name.startswith("segment-") and name not in kept:
                folder.delete(f"{FOLDER}/{name}")
