import os
import re
import shutil
import subprocess
import threading
from wsgiref.simple_server import make_server

import pytest
from django.core.wsgi import get_wsgi_application

from l2b.sandbox.failures import Failure
from l2b.sandbox.inventory.products import Trigger
from l2b.sandbox.routing import OPERATIONS
from tests.support.api import ROOT, Api, configure

MANUAL = (ROOT / "docs" / "sandbox.md").read_text()


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="It needs curl and jq.")
def test_the_walk_through_works_on_a_fresh_install():
    configure('[[client]]\ncode = "NEW"')
    script = "\n".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL))
    with make_server("127.0.0.1", 0, get_wsgi_application()) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        key, url = Api.for_client("NEW", "sandbox").secret, f"http://127.0.0.1:{server.server_port}"
        environment = {"PATH": os.environ["PATH"], "KEY": key, "URL": url}
        result = subprocess.run(
            ["sh", "-c", script], env=environment, capture_output=True, text=True, timeout=60
        )
        server.shutdown()
    assert result.stdout.split() == re.findall(r"\| jq .* # (\S+)", script) != [], result.stderr


def test_the_manual_has_every_failure_trigger_and_route():
    for failure in Failure:
        assert re.search(rf"\| `{failure.code}` \| ({failure.http_status} )?\| {failure.status} \|", MANUAL)
    assert [trigger for trigger in Trigger if f"| `{trigger}` |" not in MANUAL] == []
    presets = (ROOT / "docs" / "presets.md").read_text()
    assert [operation.path for operation in OPERATIONS if f"{operation.path}`" not in presets] == []
