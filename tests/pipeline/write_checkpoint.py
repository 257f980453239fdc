"""Has a release run a pipeline, and archives its folder for test_old_checkpoints.py.

python -m tests.pipeline.write_checkpoint PATH/TO/kcli NEW.tar.gz

An archive that is committed is never written again.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from kcli.testing import KafkaCluster
from tests.pipeline.support import checkpoint_of, fill, write_file

TOPIC = "sales-of-a-release"
SQL = """
    SELECT minute(window.start) AS minute, shop, count(*) AS n, sum(amount) AS total
    FROM sales GROUP BY window(at, '1 minute'), shop
"""


def sale(number, time, shop, amount):
    return {"id": number, "at": f"2020-01-01T00:{time}Z", "shop": shop, "amount": amount}


# They leave the windows of minute 0 written, and those of minute 1 open.
SALES = [
    sale(1, "00:05", "a", 1),
    sale(2, "00:10", "b", 2),
    sale(3, "00:50", "a", 4),
    sale(4, "01:30", "a", 8),
    sale(5, "01:35", "b", 16),
    b"cut sho",
]


def write(program, archive):
    with KafkaCluster() as cluster, tempfile.TemporaryDirectory() as name:
        fill(cluster.bootstrap_servers, TOPIC, SALES, partitions=2)
        source = {"topic": TOPIC, "deduplicate": "id"}
        source["watermark"] = {"column": "at", "delay": "20s"}
        sink = {"type": "parquet", "path": "out"}
        path = write_file(Path(name), sources={"sales": source}, sql=SQL, sink=sink, group=TOPIC)
        command = [program, "pipeline", "run", path, "--once", "--master", "local[1]"]
        subprocess.run([*command, "--bootstrap-server", cluster.bootstrap_servers], check=True)
        (checkpoint_of(path) / "spark.log").unlink()
        with tarfile.open(archive, "x:gz") as tar:
            tar.add(name, ".")


if __name__ == "__main__":
    write(*sys.argv[1:])
