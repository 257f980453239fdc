"""The sink for Elasticsearch and OpenSearch."""
