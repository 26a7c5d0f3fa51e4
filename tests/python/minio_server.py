"""A MinIO server on 127.0.0.1. Its objects are put and inspected by pyarrow, not by lakesift."""

import contextlib
import hashlib
import hmac
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pyarrow.fs

ACCESS_KEY = "lakesift-test-access"
SECRET_KEY = "lakesift-test-secret"
REGION = "us-east-1"
BUCKET = "tables"
# For virtual-host addressing. libcurl takes every name under localhost for the loopback address.
DOMAIN = "oss.localhost"
START_SECONDS = 60
ONE_REQUEST_FOR_A_SMALL_OBJECT = (
    {"allow_delayed_open": True} if pyarrow.cpp_version_info.major >= 21 else {}
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Minio:
    """A context manager that runs the server over `folder`, with one empty bucket."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        # For lakesift.open(..., storage=).
        self.storage = {
            "s3.endpoint": self.endpoint,
            "s3.access-key": ACCESS_KEY,
            "s3.secret-key": SECRET_KEY,
            "s3.region": REGION,
        }
        # The same for a child process, and all that keeps an AWS client on loopback.
        self.env = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def __enter__(self):
        # It stays set: no AWS client of this process or its children may ask a metadata service.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        for name in ("http_proxy", "HTTP_PROXY"):  # Nor may one send its requests to a proxy.
            os.environ.pop(name, None)
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [Path(sys.executable).with_name("minio"), "server", self.folder / "data"]
        command += ["--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder / "certs"]
        settings = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_DOMAIN": DOMAIN,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",  # Reserves less memory.
        }
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
        try:
            self._wait_until_ready()
            self.files = pyarrow.fs.S3FileSystem(
                access_key=ACCESS_KEY,
                secret_key=SECRET_KEY,
                region=REGION,
                endpoint_override=self.endpoint,
                allow_bucket_creation=True,
                **ONE_REQUEST_FOR_A_SMALL_OBJECT,
            )
            self.files.create_dir(BUCKET)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
            try:
                connection.request("GET", "/minio/health/cluster")
                if connection.getresponse().status == 200:
                    return
            except OSError:
                pass
            finally:
                connection.close()
            time.sleep(0.05)
        raise RuntimeError(f"MinIO did not start: {(self.folder / 'log').read_text()}")

    def temporary_keys(self):
        """New keys with a session token, from the server's STS."""
        body = "Action=AssumeRole&Version=2011-06-15"
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{now[:8]}/{REGION}/sts/aws4_request"
        signed = f"host:127.0.0.1:{self.port}\nx-amz-date:{now}\n\nhost;x-amz-date"
        request = f"POST\n/\n\n{signed}\n{hashlib.sha256(body.encode()).hexdigest()}"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope.split("/"), text]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Amz-Date": now,
            "Authorization": f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
            f"SignedHeaders=host;x-amz-date, Signature={signature.hex()}",
        }
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/", body, headers)
            found = dict(re.findall(r"<(\w+)>([^<]+)<", connection.getresponse().read().decode()))
        return {
            "s3.access-key": found["AccessKeyId"],
            "s3.secret-key": found["SecretAccessKey"],
            "s3.session-token": found["SessionToken"],
        }

    def new_uri(self):
        """A place where there is nothing yet."""
        return f"s3://{BUCKET}/{uuid.uuid4().hex}"

    def upload(self, folder, uri=None):
        """Copies a local table, and returns its URI."""
        uri = uri or self.new_uri()
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            with (
                file.open("rb") as source,
                self._create(f"{uri}/{file.relative_to(folder)}") as out,
            ):
                shutil.copyfileobj(source, out, 16 << 20)
        return uri

    def put(self, uri, content):
        with self._create(uri) as out:
            out.write(content)

    def _create(self, uri):
        return self.files.open_output_stream(uri.removeprefix("s3://"), compression=None)

    def get(self, uri):
        with self.files.open_input_file(uri.removeprefix("s3://")) as file:
            return file.read()

    def objects(self, uri):
        """The sizes of the objects under `uri`, by their paths from there."""
        root = uri.removeprefix("s3://")
        found = self.files.get_file_info(
            pyarrow.fs.FileSelector(root, recursive=True, allow_not_found=True)
        )
        return {info.path.removeprefix(f"{root}/"): info.size for info in found if info.is_file}
