"""The gateway on one core, beside a DRF view with `limits` and a `requests` session on the same server.

Redis shares the gateway's core. The supplier and the callers have the other.
"""

import os
import re
import resource
import statistics
import sys
from pathlib import Path

from embedded import BODY, CONFIGURATION
from harness import CORES, HERE, free_port, is_listening, on_core, private_site, table
from loopback import SLOW_SECONDS, crowd

ROUNDS, SECONDS, CALLERS = 5, 2, 16
ROUTE = {
    "method": "POST",
    "upstream": "supplier",
    "scope": "shop",
    "action": "GET_OFFERS",
    "search": True,
    "carrier": "body.outboundSegments[0].carrier",
}
ROUTES = [
    ROUTE | {"path": "/offers/{size}"},
    ROUTE | {"path": "/checked/{size}", "success": "status == `0`"},
]


def start(supervisor, process, port, core):
    with on_core(core):
        supervisor.start(process).wait_until(lambda: is_listening(port))
    return process


def peak_megabytes(process):
    family = [process.child.pid]
    family += map(int, Path(f"/proc/{family[0]}/task/{family[0]}/children").read_text().split())
    peaks = (re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1] for pid in family)
    return [int(peak) // 1024 for peak in peaks]


def throughput(ours, theirs, key):
    for size in (4, 200):
        runs = {"baseline": (theirs, "offers"), "plain": (ours, "offers"), "checked": (ours, "checked")}
        rates = {name: [] for name in runs}
        for _ in range(ROUNDS + 1):
            for name, (port, route) in runs.items():
                calls, errors = crowd(port, f"/{route}/{size}", key, BODY, callers=CALLERS, seconds=SECONDS)
                assert not errors, errors[:3]
                rates[name].append(len(calls) / SECONDS)
        baseline, *measured = (statistics.median(rate[1:]) for rate in rates.values())
        yield f"{size} kB", f"{baseline:.0f}", *(f"{rate:.0f} ({rate / baseline:.1f}x)" for rate in measured)


def waiting(ports, key):
    for name, port in ports.items():
        calls, errors = crowd(port, "/offers/slow", key, BODY, callers=1000, seconds=12, ramp=SLOW_SECONDS)
        centiles = statistics.quantiles(calls, n=100)
        yield name, f"{centiles[49] * 1000:.0f} ms", f"{centiles[98] * 1000:.0f} ms", len(errors)


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with private_site() as supervisor, on_core(CORES[-1]):
        from l2b.transfer import config
        from l2b.site.launch import web_server
        from l2b.site.processes import Process
        from ratelimits.issuing import issue_key
        from ratelimits.models import Account

        supplier, ours, theirs = free_port(), free_port(), free_port()
        url = f"http://127.0.0.1:{supplier}"
        upstream = {"name": "supplier", "live_url": url, "identity": "header"}
        config.apply(CONFIGURATION | {"upstream": [upstream], "route": ROUTES})
        key = issue_key(Account.objects.get(client__code="NORMAL", environment="live")).secret

        command = [sys.executable, HERE / "loopback.py", str(supplier)]
        start(supervisor, Process("The supplier", command), supplier, CORES[-1])
        gateway = start(supervisor, web_server("127.0.0.1", ours, workers=1), ours, CORES[0])
        baseline = web_server("127.0.0.1", theirs, workers=1)
        baseline.popen["env"] = os.environ | {"DJANGO_SETTINGS_MODULE": "peer_settings", "UPSTREAM_URL": url}
        start(supervisor, baseline, theirs, CORES[0])

        table(
            "Gateway requests a second on one core",
            ["Response", "Baseline", "L2B", "L2B, also parsing it for `success`"],
            throughput(ours, theirs, key),
        )
        table(
            "1,000 callers on a 2 s upstream, one worker",
            ["Called", "Median", "99th percentile", "Errors"],
            waiting({"directly": supplier, "through L2B": ours}, key),
        )
        peaks = peak_megabytes(gateway)
        print(
            f"\nPeak memory: {max(peaks)} MB in the worker, {sum(peaks)} MB with the server's other processes"
        )


if __name__ == "__main__":
    main()
