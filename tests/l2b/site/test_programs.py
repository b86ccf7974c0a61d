"""`l2b up`, with PostgreSQL and Redis installed in the ways that people have them, or not at all."""

import tempfile
from pathlib import Path

import pytest
import redis

from l2b.site import programs
from l2b.site.data import DataFolder
from tests.support.api import EXAMPLE
from tests.support.site import Site, eventually


@pytest.fixture
def on_path():
    """The only folder on the site's PATH. Root runs PostgreSQL as a user who cannot reach `tmp_path`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_programs_that_are_links_to_one_wrapper_are_run_by_their_own_names(on_path):
    postgres, record = programs.postgres_folder(None), on_path / "ran"
    real = {"redis-server": programs.redis_server()} | {
        name: postgres / name for name in ("postgres", "initdb")
    }
    cases = " ".join(f'*/{name}) exec "{program}" "$@";;' for name, program in real.items())
    write_script(on_path / "wrapper", f'echo "${{0##*/}} $1" >> {record}; case $0 in {cases} esac; exit 1')
    record.touch()
    record.chmod(0o666)
    for name in real:
        (on_path / name).symlink_to("wrapper")

    with Site(PATH=str(on_path)) as site:
        site.start()
    assert {"redis-server --dir", "postgres -D", "initdb -D"} <= set(record.read_text().splitlines())


def test_programs_that_cannot_serve_are_passed_over_and_redis_is_fetched(on_path, upstream):
    write_script(on_path / "redis-server", 'echo "Redis server v=6.2.14"')
    write_script(on_path / "postgres", 'echo "postgres (PostgreSQL) 17.2"')  # with no initdb beside it

    with Site(PATH=str(on_path)) as site:
        site.start()
        with redis.Redis.from_url(DataFolder(site.data).redis_url) as client:
            assert "/l2b/redis-server-8/" in client.info("server")["executable"]
        file = on_path / "l2b.toml"
        file.write_text(EXAMPLE.read_text().replace("http://127.0.0.1:9000", upstream.url))
        site.l2b("apply", file)
        acme = site.partner(site.l2b("key", "ACME", "--env", "live"))
        eventually(lambda: acme.offers().status_code == 200)
        assert acme.usage()["quota"]["used"] == 1
