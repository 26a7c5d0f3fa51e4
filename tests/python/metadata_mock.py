"""Stands in for the metadata services of instances and containers, on 127.0.0.1."""

import http.server
import json
import os

from loopback_server import LoopbackServer
from minio_server import ACCESS_KEY, SECRET_KEY


class Handler(http.server.BaseHTTPRequestHandler):
    def _serve(self):
        self.server.requests.append(self.path)
        keys = {"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": ""}
        body = json.dumps(keys | {"Expiration": "2100-01-01T00:00:00Z"}).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = _serve


class MetadataMock(LoopbackServer):
    """A context manager. `env` is a whole environment that sends the AWS SDK to it."""

    def __init__(self):
        super().__init__(Handler)
        self.requests = []
        self.env = {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.uri,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.uri}/keys",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
