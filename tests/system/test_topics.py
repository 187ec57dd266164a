import pytest
from kafka.admin import ConfigResource

from deploy.local.process import free_port, wait_for
from smc_stream.errors import SmcError
from smc_stream.hosts.kafka import topics
from smc_stream.hosts.kafka.client import Kafka


def setting(admin, topic, key):
    configs = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return configs["topic"][topic][key]["value"]


def test_a_topic_made_by_somebody_else_gets_our_retention_unless_they_chose_one(stack):
    raw, results = stack.kafka.name("raw"), stack.kafka.name("results")
    with stack.kafka.admin() as admin:
        admin.create_topics(
            {raw: {}, results: {"configs": {"retention.ms": "1234567"}}}, wait_for_metadata=True
        )
        assert topics.prepare(stack.kafka) == 2
        wait_for(lambda: setting(admin, raw, "retention.ms") == "-1")
        assert setting(admin, results, "retention.ms") == "1234567"
        wait_for(lambda: topics.describe(admin, [results])[results].partitions == 2)


def test_added_partitions_are_explained_and_no_field_moves(stack, caplog):
    assert topics.prepare(stack.kafka) == 2
    batches = stack.kafka.name("batches")
    with stack.kafka.admin() as admin:
        admin.create_partitions({batches: 7})
        wait_for(lambda: topics.describe(admin, [batches])[batches].partitions == 7)
    assert topics.prepare(stack.kafka) == 2
    assert "partition count was changed to 7" in caplog.text


def test_a_command_says_where_it_looked_for_kafka():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(SmcError, match=f"cannot use Kafka at {address}"):
        topics.prepare(Kafka((address,)))
