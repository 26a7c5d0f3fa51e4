"""mock_aws.py FOLDER COMMAND...: runs the command beside a mock of AWS, and prints as JSON what the
mock was asked. It must be root in network and mount namespaces of its own.

FOLDER holds ca.pem and key.pem for HOSTS. Its ssl/ takes the place of /etc/ssl, and mounts.json
names other files to put in place.
"""

import fcntl
import http.server
import json
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

HOSTS = [f"{name}.us-east-1.amazonaws.com" for name in ("tables.s3", "sts", "portal.sso")]
HOSTS += ["tables.s3.amazonaws.com", "sts.amazonaws.com", "localhost"]
LATER = "2099-01-01T00:00:00Z"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def sts_reply(action):
    time.sleep(float(os.environ.get("MOCK_STS_SECONDS", 0)))
    lifetime = float(os.environ.get("MOCK_KEY_SECONDS", 3600))
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + lifetime))
    return f"""<{action}Response><{action}Result><Credentials><AccessKeyId>{action}</AccessKeyId>
        <SecretAccessKey>mock-secret</SecretAccessKey><SessionToken>mock-token</SessionToken>
        <Expiration>{expiry}</Expiration></Credentials><AssumedRoleUser>
        <Arn>arn:aws:sts::123456789012:assumed-role/r/s</Arn></AssumedRoleUser>
        </{action}Result></{action}Response>"""


class Aws(http.server.BaseHTTPRequestHandler):
    """Each provider gets keys that are named after it. S3 refuses all, and notes which it saw."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        host, status = self.headers["Host"], 200
        self.server.hosts.append(host)
        if host.startswith("sts."):
            reply = sts_reply(re.search(r"Action=(\w+)", body + self.path)[1])
        elif host.startswith("portal.sso."):
            keys = {
                "accessKeyId": "Sso",
                "secretAccessKey": "mock-secret",
                "sessionToken": "mock-token",
            }
            reply = json.dumps({"roleCredentials": keys | {"expiration": 4e12}})
        elif host == "localhost":
            keys = {
                "AccessKeyId": "Container",
                "SecretAccessKey": "mock-secret",
                "Token": "mock-token",
            }
            reply = json.dumps(keys | {"Expiration": LATER})
        else:
            self.server.keys |= {
                *re.findall(r"Credential=(\w+)", self.headers["Authorization"] or "")
            }
            time.sleep(float(os.environ.get("MOCK_S3_SECONDS", 0)))
            status, reply = 403, "<Error><Code>AccessDenied</Code></Error>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


def isolate(folder):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    (folder / "hosts").write_text(f"127.0.0.1 {' '.join(HOSTS)}\n")
    (folder / "empty").mkdir()
    mounts = {"/etc/hosts": "hosts", "/etc/ssl": "ssl", "/etc/pki": "empty"}
    for place, source in (mounts | json.loads((folder / "mounts.json").read_text())).items():
        if Path(place).exists():
            subprocess.run(["mount", "--bind", folder / source, place], check=True)


def main(folder, command):
    isolate(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 443), Aws)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    server.handle_error = lambda *_: None  # A client that does not trust it hangs up.
    server.hosts, server.keys = [], set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    done = subprocess.run(command, capture_output=True, text=True)
    seen = {"hosts": server.hosts, "keys": sorted(server.keys), "error": done.stderr}
    seen["sts requests"] = sum(host.startswith("sts.") for host in server.hosts)
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
