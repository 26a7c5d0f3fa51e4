"""A small Paimon REST catalog on 127.0.0.1. test_catalog_pypaimon.py proves it with pypaimon."""

import contextlib
import http.client
import http.server
import json
import re
import threading
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote_plus

from loopback_server import LoopbackServer

TOKEN = "bearer/7Hq2+kLm9Xw4vZp8Rt5N=="
WAREHOUSE = "lake"
PREFIX = "clg 1/a"  # One segment of a path, which has to be encoded.
ROUTE = re.compile(r"/v1/([^/]+)/databases/([^/]+)/tables/([^/]+)(?:/([^/]+))?(?:/([^/]+))?")


class Refusal(Exception):
    def __init__(self, status, resource=None):
        self.status = status
        self.body = {"code": status, "resourceType": resource, "message": f"no {resource}"}


class LocalFiles:
    """The same calls as Minio has."""

    def objects(self, root):
        return [str(file.relative_to(root)) for file in Path(root).rglob("*")]

    def get(self, path):
        return Path(path).read_bytes()

    def put(self, path, content):
        Path(path).parent.mkdir(exist_ok=True)
        draft = Path(path).with_name(".draft")
        draft.write_bytes(content)
        draft.replace(path)


class Entry:
    """One branch of a table. It is read from the folder once, and the catalog's from then on."""

    def __init__(self, path, root, files):
        self.path, self.root, self.files = path, root, files
        self.id = str(uuid.uuid4())
        self.is_external = False
        self.writes_files = True
        self.schema, self.snapshot = self._newest("schema"), self._newest("snapshot")
        self.snapshots, self.tags = {}, {}
        self.partitions = defaultdict(Counter)  # The sums of the commits' statistics.

    def _newest(self, kind):
        names = (re.fullmatch(rf"{kind}/{kind}-(\d+)", n) for n in self.files.objects(self.root))
        ids = [int(name[1]) for name in names if name]
        return json.loads(self.files.get(f"{self.root}/{kind}/{kind}-{max(ids)}")) if ids else None

    def _write(self, name, content):
        if self.writes_files:
            self.files.put(f"{self.root}/{name}", json.dumps(content).encode())

    def describe(self, name):
        schema = {k: self.schema[k] for k in ("fields", "partitionKeys", "primaryKeys", "options")}
        return {
            "id": self.id,
            "name": name,
            "path": self.path,
            "isExternal": self.is_external,
            "schemaId": self.schema["id"],
            "schema": schema,
        }

    def alter(self, changes):
        options = dict(self.schema["options"])
        for change in changes:
            if change["action"] == "setOption":
                options[change["key"]] = change["value"]
            else:
                assert change["action"] == "removeOption"
                options.pop(change["key"], None)
        self.schema = self.schema | {"id": self.schema["id"] + 1, "options": options}
        self._write(f"schema/schema-{self.schema['id']}", self.schema)

    def commit(self, request):
        if request["tableId"] != self.id:
            raise Refusal(404, "TABLE")
        base, snapshot = self.snapshot or {"id": 0}, request["snapshot"]
        if request.get("baseSnapshotUuid") != base.get("uuid") or snapshot["id"] != base["id"] + 1:
            return {"success": False}
        self._write(f"snapshot/snapshot-{snapshot['id']}", snapshot)
        self._write("snapshot/LATEST", snapshot["id"])
        self.snapshot = self.snapshots[str(snapshot["id"])] = snapshot
        for partition in request["statistics"]:
            sums = self.partitions[tuple(partition["spec"].items())]
            sums.update({k: partition[k] for k in ("recordCount", "fileSizeInBytes", "fileCount")})
        return {"success": True}

    def tag(self, request):
        if request["tagName"] in self.tags:
            raise Refusal(409, "TAG")
        file = f"{self.root}/snapshot/snapshot-{request['snapshotId']}"
        kept = self.snapshots.get(str(request["snapshotId"]))
        self.tags[request["tagName"]] = kept or json.loads(self.files.get(file))
        self._write(f"tag/tag-{request['tagName']}", self.tags[request["tagName"]])

    def drop_tag(self, name):
        found(self.tags.pop(name, None), "TAG")
        Path(f"{self.root}/tag/tag-{name}").unlink(missing_ok=True)


def found(value, resource):
    if value is None:
        raise Refusal(404, resource)
    return value


@dataclass
class Request:
    method: str
    path: str  # As it was sent.
    query: dict
    headers: http.client.HTTPMessage
    body: str
    call: str = field(init=False)  # Such as "GET table" or "POST commit".

    def __post_init__(self):
        route = ROUTE.fullmatch(self.path)
        self.call = f"{self.method} {(route[4] or 'table') if route else self.path.split('/')[-1]}"


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request. Its public methods are the ways to treat it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def carry_out(self):
        try:
            return 200, self.server.answer(self.seen) or {}
        except Refusal as refusal:
            return refusal.status, refusal.body

    def serve(self):
        self.send(*self.carry_out())

    def send(self, status, body, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in [("Content-Length", len(content)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def drop_request(self):
        self.close_connection = True

    def drop_answer(self):
        self.carry_out()
        self.close_connection = True

    def stall(self):
        self.rfile.read()  # Until the client gives up.
        self.close_connection = True

    def _receive(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path, _, query = self.path.partition("?")
        self.seen = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        self.server.treatment_of(self.seen)(self)

    do_GET = do_POST = do_DELETE = _receive

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()


class Catalog(LoopbackServer):
    """A context manager. `options` are those of a client."""

    def __init__(self):
        super().__init__(Exchange)
        self.options = {
            "uri": self.uri,
            "warehouse": WAREHOUSE,
            "token.provider": "bear",
            "token": TOKEN,
        }
        self.defaults, self.overrides = {"prefix": PREFIX}, {}
        self.admits = lambda request: request.headers["Authorization"] == f"Bearer {TOKEN}"
        self.vend = None  # Returns the answer to `GET token`.
        self.tables = {}
        self._lock = threading.RLock()
        self._requests, self._rules = [], []

    def add(self, name, path, files=None):
        """Takes over the table at `path`, or one branch of it, as in "db.t$branch_b"."""
        branch = name.partition("$branch_")[2]
        root = f"{path}/branch/branch-{branch}" if branch else str(path)
        self.tables[name] = Entry(str(path), root, files or LocalFiles())
        return self.tables[name]

    def flags(self):
        return [f"--catalog={key}={value}" for key, value in self.options.items()]

    def treat(self, call, treatment, times=float("inf")):
        """Calls `treatment` with the Exchange of the next `times` such calls."""
        with self._lock:
            self._rules.append([call, treatment, times])

    def heal(self):
        with self._lock:
            self._rules.clear()

    def take(self, call=None):
        """The requests since the last call, or those of one kind among them."""
        with self._lock:
            taken, self._requests = self._requests, []
        return [request for request in taken if call in (None, request.call)]

    def treatment_of(self, request):
        with self._lock:
            self._requests.append(request)
            for rule in self._rules:
                if rule[0] == request.call and rule[2] > 0:
                    rule[2] -= 1
                    return rule[1]
        return Exchange.serve

    def answer(self, request):
        if not self.admits(request):
            raise Refusal(401)
        if request.path == "/v1/config":
            if request.query != {"warehouse": self.options["warehouse"]}:
                raise Refusal(404, "WAREHOUSE")
            return {"defaults": self.defaults, "overrides": self.overrides}
        route = found(ROUTE.fullmatch(request.path), "ROUTE")
        prefix, database, name, _, item = (unquote_plus(part or "") for part in route.groups())
        table = found(self.tables.get(f"{database}.{name}") if prefix == PREFIX else None, "TABLE")
        body = json.loads(request.body or "{}")
        calls = {
            "GET table": lambda: table.describe(name),
            "POST table": lambda: table.alter(body["changes"]),
            "GET snapshot": lambda: {
                "snapshot": {"snapshot": found(table.snapshot, "SNAPSHOT"), "recordCount": 0}
                | {"fileSizeInBytes": 0, "fileCount": 0, "lastFileCreationTime": 0}
            },
            "GET snapshots": lambda: {"snapshot": found(table.snapshots.get(item), "SNAPSHOT")},
            "POST commit": lambda: table.commit(body),
            "GET token": self.vend,
            "POST tags": lambda: table.tag(body),
            "GET tags": lambda: {"tagName": item, "snapshot": found(table.tags.get(item), "TAG")},
            "DELETE tags": lambda: table.drop_tag(item),
        }
        if calls.get(request.call) is None:
            raise Refusal(501)
        with self._lock:
            return calls[request.call]()
