"""A webhook receiver, as a WSGI application. Try it with `WEBHOOK_SECRET=whsec_… python receiver.py 9002`."""

import os
import sqlite3
import sys
from contextlib import closing
from wsgiref.simple_server import make_server

from standardwebhooks import Webhook, WebhookVerificationError

TABLES = """
    CREATE TABLE IF NOT EXISTS notice (id PRIMARY KEY, body);
    CREATE TABLE IF NOT EXISTS state (
        client, carrier, action, state, window_end, PRIMARY KEY (client, carrier, action));
"""
KEEP_THE_NEWER = """
    INSERT INTO state VALUES (:clientCode, :carrier, :action, :state, :windowEnd)
    ON CONFLICT (client, carrier, action) DO UPDATE SET state = :state, window_end = :windowEnd
    WHERE window_end < :windowEnd
"""


def application(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    headers = {
        name[5:].replace("_", "-"): value for name, value in environ.items() if name.startswith("HTTP_")
    }
    try:
        notice = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, headers)
    except WebhookVerificationError:
        start_response("401 Unauthorized", [])
        return []
    # Store it before answering 200. If this raises, L2B sends it again.
    with closing(sqlite3.connect("notices.sqlite3")) as db, db:
        db.executescript(TABLES)
        stored = db.execute("INSERT OR IGNORE INTO notice VALUES (?, ?)", [notice["notificationId"], body])
        if stored.rowcount and notice["type"] == "l2b.state_changed":
            db.execute(KEEP_THE_NEWER, notice["data"])
    start_response("200 OK", [])
    return []


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
