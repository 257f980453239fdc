"""Puts the rows of each key in order, within a batch and from one batch to the next.

Records are ordered by offset within a partition, and by time between partitions. A batch's cap, or
a slow producer, can leave an older record for a later batch. So the place and time of each key's
newest record are kept beside the checkpoint, where they ask nothing of the table or the index.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.sinks.base import Written, as_group_key
from kcli.pipeline.spark.folders import parquet_reader, spark_location
from kcli.pipeline.spark.lineage import ORIGIN, ORIGIN_COLUMNS
from kcli.pipeline.state.checkpoint import Checkpoint

_FOLDER = "spark/newest"
_DRAFT = f"{_FOLDER}/draft"
_KEY, _RANK, _BEST = "_kcli_key", "_kcli_rank", "_kcli_best"
_PLACE = "topic STRING, partition INT, offset LONG"
_SCHEMA = f"{_KEY} STRING, {_BEST} STRUCT<age_ms: LONG, {_PLACE}>"
_MOST_PARTS = 16
_MERGED = -1


class _Part(NamedTuple):
    """A folder of keys. Its name says enough to leave it unread, as most batches do."""

    batch: int
    rows: int
    latest_ms: int
    token: str

    @classmethod
    def named(cls, name: str) -> Self:
        *numbers, token = name.split("_")
        batch, rows, latest_ms = map(int, numbers)
        return cls(batch, rows, latest_ms, token)

    @property
    def path(self) -> str:
        return f"{_FOLDER}/{'_'.join(map(str, self))}"


def oldest_first(batch: DataFrame, key: Sequence[str]) -> DataFrame:
    """Bring a key's rows to one task, in order. It knows of this batch alone."""
    if ORIGIN in batch.columns:
        return _in_order(_ranked(batch, key))
    # With no record to go by, any order will do that a replay repeats. Times come first.
    flat = [(n, kind) for n, kind in batch.dtypes if "map<" not in kind and "variant" not in kind]
    flat.sort(key=lambda column: not column[1].startswith("timestamp"))
    together = batch.repartition(*map(quoted, key))
    return together.sortWithinPartitions(*(quoted(name) for name, _ in flat))


class NewestRecords:
    def __init__(self, checkpoint: Checkpoint, key: Sequence[str]) -> None:
        self._location, self._folder, self._key = checkpoint.location, checkpoint.folder, key

    def write(
        self, batch: DataFrame, number: int, store: Callable[[DataFrame], Written]
    ) -> Written:
        """Have `store` write, oldest first, the rows that no earlier batch has outdated."""
        self._spark = batch.sparkSession
        ranked = _ranked(batch, self._key).persist()
        try:
            age = F.col(_RANK)["age_ms"]
            ((rows, first_ms, last_ms),) = ranked.agg(
                F.count("*"), F.min(age), F.max(age)
            ).collect()
            if not rows:
                return Written(0)
            # A replay must meet what the first attempt met, to reject the same rows.
            earlier = self._merged([part for part in self._parts() if part.batch != number])
            winners = ranked
            if rivals := [part for part in earlier if part.latest_ms >= first_ms]:
                best = self._read(rivals).where(F.col(_BEST)["age_ms"] >= first_ms)
                winners = _unbeaten(ranked, _best_of(best, _BEST))
                last_ms = max(last_ms, *(part.latest_ms for part in rivals))
            written = store(_in_order(winners))
            self._keep(_best_of(_accepted(winners, written), _RANK), number, rows, last_ms)
            return written
        finally:
            ranked.unpersist()

    def _parts(self) -> list[_Part]:
        return [_Part.named(name) for name in self._folder.names(_FOLDER) if "_" in name]

    def _read(self, parts: Sequence[_Part]) -> DataFrame:
        places = [spark_location(self._location, part.path) for part in parts]
        return parquet_reader(self._spark).schema(_SCHEMA).parquet(*places)

    def _keep(self, best: DataFrame, batch: int, rows: int, latest_ms: int) -> _Part:
        part = _Part(batch, rows, latest_ms, secrets.token_hex(4))
        best.write.mode("overwrite").parquet(spark_location(self._location, _DRAFT))
        self._folder.move(_DRAFT, part.path)
        return part

    def _merged(self, parts: list[_Part]) -> list[_Part]:
        """Keep the parts few. A large one waits until the smaller ones weigh as much."""
        if len(parts) <= _MOST_PARTS:
            return parts
        parts, kept = sorted(parts, key=lambda part: part.rows), []
        while len(parts) > 2 and parts[-1].rows > sum(part.rows for part in parts[:-1]):
            kept.append(parts.pop())
        rows, latest_ms = sum(p.rows for p in parts), max(p.latest_ms for p in parts)
        kept.append(self._keep(_best_of(self._read(parts), _BEST), _MERGED, rows, latest_ms))
        for part in parts:  # One that a crash leaves behind only repeats what is known.
            self._folder.delete(part.path)
        return kept


def _ranked(batch: DataFrame, key: Sequence[str]) -> DataFrame:
    topic, partition, offset, stamp = (F.col(ORIGIN)[name] for name in ORIGIN_COLUMNS)
    # A record counts as no older than those before it, whatever its producer's clock said.
    before = Window.partitionBy(_KEY, topic, partition).orderBy(offset)
    age = F.max(F.unix_millis(stamp)).over(before).alias("age_ms")
    rank = F.struct(age, topic.alias("topic"), partition.alias("partition"), offset.alias("offset"))
    return batch.withColumn(_KEY, as_group_key(key)).repartition(_KEY).withColumn(_RANK, rank)


def _in_order(ranked: DataFrame) -> DataFrame:
    return ranked.sortWithinPartitions(_RANK).drop(_KEY, _RANK)


def _best_of(rows: DataFrame, rank: str) -> DataFrame:
    return rows.groupBy(_KEY).agg(F.max(rank).alias(_BEST))


def _unbeaten(ranked: DataFrame, earlier: DataFrame) -> DataFrame:
    rank, best = F.col(_RANK), F.col(_BEST)
    follows: Column = (rank["topic"] == best["topic"]) & (rank["partition"] == best["partition"])
    wins = F.when(follows, rank["offset"] >= best["offset"]).otherwise(rank > best)
    raised = rank.withField("age_ms", F.greatest(rank["age_ms"], best["age_ms"]))
    rows = ranked.join(earlier, _KEY, "left").where(best.isNull() | wins)
    return rows.withColumn(_RANK, raised).drop(_BEST).repartition(_KEY)


def _accepted(winners: DataFrame, written: Written) -> DataFrame:
    """A row that the sink rejected outdates nothing, unless it is held for a retry."""
    if not (
        lost := [dead_letter[:3] for dead_letter in written.rejected if not dead_letter.is_held]
    ):
        return winners
    places = winners.sparkSession.createDataFrame(lost, _PLACE)
    same = [F.col(_RANK)[name] == places[name] for name in places.columns]
    return winners.join(places, same, "left_anti")
