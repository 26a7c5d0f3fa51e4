"""Whom the wheel in build/venv trusts, for S3 and for each way of getting keys.

Each case runs in a network of its own, in which AWS's names lead to a mock on the loopback address.
"""

import hashlib
import json
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from environments import IN_NAMESPACES, PROGRAMS, has_namespaces
from programs.mock_aws import HOSTS, LATER
from support import HANG, ROOT

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="needs user namespaces")

VENV = ROOT / "build/venv"
ROLE = "arn:aws:iam::123456789012:role/r"
START_URL = "https://localhost/start"
PROFILES = f"""
[profile role]
role_arn = {ROLE}
source_profile = source
[profile source]
aws_access_key_id = Source
aws_secret_access_key = s
[profile sso]
sso_start_url = {START_URL}
sso_region = us-east-1
sso_account_id = 123456789012
sso_role_name = r
"""
# By the access key that each ends up with.
PROVIDERS = {
    "Plain": {"AWS_ACCESS_KEY_ID": "Plain", "AWS_SECRET_ACCESS_KEY": "s"},
    "AssumeRole": {"AWS_PROFILE": "role"},
    "AssumeRoleWithWebIdentity": {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": "token"},
    "Sso": {"AWS_PROFILE": "sso"},
    "Container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "https://localhost/keys"},
}


@pytest.fixture(scope="module")
def own_certificates():
    (file,) = VENV.glob("lib/*/site-packages/lakesift/lib/*.pem")
    return file


@pytest.fixture
def machine(tmp_path):
    """A folder for mock_aws.py, of a system without certificates. It is also the user's home."""
    command = [Path(sys.executable).with_name("openssl"), "req", "-x509", "-noenc", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName=DNS:{',DNS:'.join(HOSTS)}"]
    command += ["-keyout", "key.pem", "-out", "ca.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=HANG)
    cache = tmp_path / ".aws/sso/cache"
    cache.mkdir(parents=True)
    token = json.dumps({"accessToken": "t", "expiresAt": LATER})
    (cache / f"{hashlib.sha1(START_URL.encode()).hexdigest()}.json").write_text(token)
    (tmp_path / ".aws/config").write_text(PROFILES)
    (tmp_path / "token").write_text("t")
    (tmp_path / "ssl").mkdir()
    return tmp_path


def give_system(machine, certificates):
    (machine / "ssl/certs").mkdir()
    shutil.copy(certificates, machine / "ssl/certs/ca-certificates.crt")


def seen_by_aws(machine, provider, mounts=None, **variables):
    (machine / "mounts.json").write_text(json.dumps(mounts or {}))
    env = {"PATH": os.defpath, "HOME": str(machine), "AWS_REGION": "us-east-1"}
    env |= {"AWS_EC2_METADATA_DISABLED": "true", **PROVIDERS[provider], **variables}
    command = [*IN_NAMESPACES, "--net", sys.executable, PROGRAMS / "mock_aws.py", machine]
    command += [VENV / "bin/lakesift", "count", "s3://tables/t", "--storage=s3.attempts.maximum=1"]
    done = subprocess.run(
        command, cwd=machine, env=env, capture_output=True, text=True, timeout=HANG
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_systems_certificates(machine, provider):
    give_system(machine, machine / "ca.pem")
    seen = seen_by_aws(machine, provider)
    assert seen["keys"] == [provider], seen


@pytest.mark.parametrize("provider", PROVIDERS)
def test_its_own_certificates_where_the_system_has_none(machine, provider, own_certificates):
    seen = seen_by_aws(machine, provider, {str(own_certificates): "ca.pem"})
    assert seen["keys"] == [provider], seen


@pytest.mark.parametrize("provider", PROVIDERS)
def test_named_certificates_in_place_of_the_systems(machine, provider, own_certificates):
    give_system(machine, own_certificates)
    seen = seen_by_aws(machine, provider, AWS_CA_BUNDLE="ca.pem")
    assert seen["keys"] == [provider], seen


@pytest.mark.parametrize("provider", PROVIDERS)
def test_nobody_is_trusted_whom_the_system_does_not_trust(machine, provider, own_certificates):
    give_system(machine, own_certificates)
    seen = seen_by_aws(machine, provider, {str(own_certificates): "ca.pem"})
    assert seen["hosts"] == []
    assert "AWS_CA_BUNDLE names the certificates to trust" in seen["error"]


def test_its_own_certificates_include_amazons(own_certificates):
    trusted = ssl.create_default_context(cafile=own_certificates).get_ca_certs()
    assert any((("commonName", "Amazon Root CA 1"),) in each["subject"] for each in trusted)
