"""A real `l2b up`, with quick evaluations."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import HERE, free_port

L2B = Path(sys.executable).with_name("l2b")


class Site:
    def __init__(self, folder, evaluation_seconds):
        self.folder, self.port = folder, free_port()
        settings = {"L2B_DATA": f"{folder}/data", "L2B_EVALUATION_SECONDS": str(evaluation_seconds)}
        self.environment = os.environ | settings

    def l2b(self, *arguments):
        return self._output(L2B, *arguments)

    def python(self, source):
        return self._output(sys.executable, HERE.parent / "manage.py", "shell", "-v0", "-c", source)

    def apply(self, toml, atlas_url):
        self.l2b("apply", "--preset", "atlas", "--upstream", atlas_url, "--identity", "header")
        (file := self.folder / "l2b.toml").write_text(toml)
        self.l2b("apply", file)

    def _output(self, *command):
        return subprocess.check_output(command, env=self.environment, text=True).strip()


@contextmanager
def whole_site(evaluation_seconds):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder), evaluation_seconds)
        command = [L2B, "up", "--port", str(site.port)]
        with subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE) as process:
            try:
                next(line for line in process.stdout if b"L2B is up" in line)
                yield site
            finally:
                process.terminate()
                process.communicate()
