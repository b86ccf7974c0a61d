import hashlib
import hmac
import json
import time
import uuid

from tests.support.api import AtlasCalls
from tests.support.gateway import GatewayClient


def signature_headers(secret, method, target, body=b"", *, timestamp=None, nonce=None):
    timestamp, nonce = str(timestamp or int(time.time())), nonce or uuid.uuid4().hex
    text = "\n".join([method, target, timestamp, nonce, hashlib.sha256(body).hexdigest()])
    return {
        "X-Key-Id": secret.split("_")[2],
        "X-Timestamp": timestamp,
        "X-Nonce": nonce,
        "X-Signature": hmac.new(secret.encode(), text.encode(), "sha256").hexdigest(),
    }


class SigningApi(AtlasCalls):
    """A partner who signs, calling through the whole middleware stack of this process."""

    def __init__(self, secret, **signing):
        self.secret = secret
        self.signing = signing

    def request(self, method, target, body=b""):
        headers = signature_headers(self.secret, method, target, body, **self.signing)
        return GatewayClient().generic(method, target, body, "application/json", headers=headers)

    def post(self, path, body):
        return self.request("POST", path, json.dumps(body).encode())

    def usage(self):
        return self.request("GET", "/v1/usage").json()
