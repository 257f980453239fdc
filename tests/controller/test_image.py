from kcli.metadata.image import MetadataImage
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import RemoveTopicRecord, TopicRecord, encode_records
from kcli.metadata.topics import REMEMBERED_DELETIONS


def test_a_snapshot_carries_the_latest_deletions():
    image, restored = MetadataImage(), MetadataImage()
    ids = [number.to_bytes(16) for number in range(1, REMEMBERED_DELETIONS + 6)]
    for id in ids:
        records = [TopicRecord(name="again", id=id), RemoveTopicRecord(id=id)]
        image.replay(encode_records(records), MetadataDelta())
    restored.restore(image.offset, image.snapshot(), MetadataDelta())
    assert list(restored.topics.deleted) == ids[5:]
    assert restored.topics == {}
