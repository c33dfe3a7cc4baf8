"""A real Redis, and librdkafka's mock of a Kafka cluster, on loopback."""

import subprocess
from pathlib import Path
from typing import Any

import confluent_kafka
import redis

from .program import RELEASE, Record, driver, parse_json
from .waiting import PATIENCE_SECONDS, free_port, wait_for


class Redis:
    """Durable unless `options` say otherwise. Use it in a `with`."""

    def __init__(self, directory: Path, *options: str, password: str | None = None) -> None:
        self.port = free_port()
        self.directory = directory
        self.options = [*options, *(["--requirepass", password] if password else [])]
        self.client = redis.Redis("127.0.0.1", self.port, password=password)
        self.output = f"redis://127.0.0.1:{self.port}/changes"

    def __enter__(self) -> "Redis":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()

    def start(self) -> None:
        self.directory.mkdir(exist_ok=True)
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.directory)]
        durable = ["--save", "", "--appendonly", "yes", "--appendfsync", "always"]
        self._process = subprocess.Popen(
            ["redis-server", *place, *durable, *self.options], stdout=subprocess.DEVNULL
        )
        wait_for(self._answers, "Redis to start")

    def _answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False

    def crash(self) -> None:
        self._process.kill()
        self._process.wait()

    def records(self) -> list[Record]:
        return [parse_json(fields[b"record"]) for _, fields in self.client.xrange("changes")]


class Kafka:
    """It keeps only the last 5 MiB of each partition. Use it in a `with`."""

    def __enter__(self) -> "Kafka":
        self._process = subprocess.Popen(
            [driver("kafka_cluster", RELEASE)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self._process.stdout
        self.brokers = self._process.stdout.readline().strip()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def order(self, line: str) -> None:
        """One of the lines that tests/drivers/kafka_cluster.c obeys."""
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "ok\n"

    def output(self, topic: str = "changes") -> str:
        return f"kafka://{self.brokers}/{topic}"

    def _consumer(self) -> Any:
        settings = {"bootstrap.servers": self.brokers, "group.id": "test", "log_level": "0"}
        settings |= {"enable.partition.eof": "true", "enable.auto.commit": "false"}
        return confluent_kafka.Consumer(settings | {"fetch.wait.max.ms": "10"})

    def topics(self) -> set[str]:
        consumer = self._consumer()
        names = set(consumer.list_topics(timeout=PATIENCE_SECONDS).topics)
        consumer.close()
        return names

    def messages(self, topic: str = "changes") -> list[Any]:
        """All that the topic holds now, each partition's in order."""
        consumer = self._consumer()
        left = set(consumer.list_topics(topic, timeout=PATIENCE_SECONDS).topics[topic].partitions)
        consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in left])
        messages = []
        while left:
            message = consumer.poll(PATIENCE_SECONDS)
            assert message is not None
            if not message.error():
                messages.append(message)
            else:
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                left.discard(message.partition())
        consumer.close()
        return messages
