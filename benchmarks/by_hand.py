"""The PySpark job that a pipeline is held against: by_hand.py SERVERS TOPIC SCHEMA FOLDER"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from kcli.pipeline.spark.launch import packages

servers, topic, schema, folder = sys.argv[1:]
builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
spark = builder.config("spark.jars.packages", packages()[0]).getOrCreate()
options = {"kafka.bootstrap.servers": servers, "subscribe": topic, "startingOffsets": "earliest"}
records = spark.readStream.format("kafka").options(**options).load()
rows = records.select(F.from_json(F.col("value").cast("string"), schema).alias("r")).select("r.*")
writer = rows.writeStream.option("checkpointLocation", f"{folder}/checkpoint")
writer.trigger(availableNow=True).start(f"{folder}/out", "parquet").awaitTermination()
