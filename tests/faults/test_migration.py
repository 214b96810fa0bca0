"""`serve` and its Redis get SIGKILL while they migrate a store of release 0.1."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import pytest
from redis import Redis, RedisError

from maskwright.common.backend import FORMAT_VERSION
from maskwright.common.settings import Settings
from maskwright.server import backups
from maskwright.server.data_folder import open_storage
from maskwright.server.migrations.migrate import migrate
from maskwright.server.private_redis import address_file, free_port
from tests.server.migrations.test_format_2 import contents
from tests.support.searches import OLD, finish_old_work, put_old_store
from tests.support.system import MASKWRIGHT, running_server, wait_for
from tests.support.workload import patient_client

COPIES = [f"{number:024x}" for number in range(400)]  # so that it takes long enough to hit
KILLS = 4


def put_large_old_store(backend):
    put_old_store(backend)
    redis, batch = backend.redis, OLD["batches"]["worked_on"]
    lines = [json.dumps(each) for each in backups._read_records(redis) if batch in each[0]]
    lines = [line for line in lines if line.startswith('["batch:')]
    pipeline = redis.pipeline(transaction=False)
    for number, copy in enumerate(COPIES):
        pipeline.zadd("batches", {copy: number})
        for line in lines:
            backups._write_record(pipeline, *json.loads(line.replace(batch, copy)))
    pipeline.execute()


def migrated_copies(redis):
    return redis.exists(*(f"batch:{copy}:entries" for copy in COPIES))


def kill_serve_once_past(data, copies):
    def is_past():
        assert serve.poll() is None
        with suppress(RedisError), Redis.from_url(address_file(data).read_text()) as redis:
            return migrated_copies(redis) > copies

    command = [*MASKWRIGHT, "serve", "--port", str(free_port()), "--data", data]
    with subprocess.Popen(command) as serve:
        try:
            wait_for(is_past, pause=0.002)
            os.killpg(json.loads((data / "processes.json").read_text())["redis"], signal.SIGKILL)
        finally:
            serve.kill()


@pytest.mark.faults
def test_a_migration_goes_on_after_each_kill_and_ends_the_same(backend, tmp_path):
    backend.redis.flushall()
    put_large_old_store(backend)
    migrate(backend)

    settings, done = Settings(data=tmp_path / "killed"), 0
    with open_storage(settings) as (_, store):
        put_large_old_store(store)
    for _ in range(KILLS):
        kill_serve_once_past(settings.data, done + 20)
        with open_storage(settings) as (_, store):
            before, done = done, migrated_copies(store.redis)
            assert before < done < len(COPIES), "The kill must land in the middle"
            assert store.stored_format == FORMAT_VERSION  # so release 0.1 keeps out

    with running_server(settings.data) as server, patient_client(server.url) as client:
        with Redis.from_url(address_file(settings.data).read_text(), decode_responses=True) as ours:
            assert of_copies(ours) == of_copies(backend.redis)
        finish_old_work(client)


def of_copies(redis):
    """No job is about them, so they stay as the migration left them."""
    records = {key: each for key, each in contents(redis).items() if key[6:30] in COPIES}
    assert len(records) > len(COPIES)
    return records
