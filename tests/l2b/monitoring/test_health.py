import pytest

from l2b.gateway.routing import routes
from tests.support.faults import postgres_stopped


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
@pytest.mark.parametrize("host", ["10.1.2.3:8000", "", "not a host"])
def test_probes_take_any_host_and_run_no_sql(client, path, host, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert client.get(path, HTTP_HOST=host).content == b"ok\n"


def test_a_worker_is_not_ready_until_it_has_its_configuration(client, private_servers, monkeypatch):
    monkeypatch.delitem(vars(routes), "current")
    monkeypatch.setattr(routes, "_revision", None)
    with postgres_stopped(private_servers):
        unready, alive = client.get("/readyz"), client.get("/healthz")
    assert (unready.status_code, alive.status_code) == (503, 200)
    assert "PostgreSQL cannot be reached" in unready.json()["msg"]
    assert client.get("/readyz").status_code == 200
