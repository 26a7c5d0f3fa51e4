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

import pytest

from environments import IN_NAMESPACES, PROGRAMS, has_namespaces
from programs.mock_aws import HOSTS, LATER
from support import HANG, ROOT, make_certificate

pytestmark = pytest.mark.skipif(not has_namespaces(), reason="needs user namespaces")

VENV = ROOT / "build/venv"
COUNT = (VENV / "bin/lakesift", "count", "s3://tables/t", "--storage=s3.connection.timeout=3000")
ROLE = "arn:aws:iam::123456789012:role/r"
START_URL = "https://localhost/start"
PROFILES = f"""
[profile role]
role_arn = {ROLE}
source_profile = source
[profile source]
aws_access_key_id = Source
aws_secret_access_key = 0000
[profile web]
role_arn = {ROLE}
web_identity_token_file = token
[profile orphan]
role_arn = {ROLE}
source_profile = absent
[profile sso]
sso_start_url = {START_URL}
sso_region = us-east-1
sso_account_id = 123456789012
sso_role_name = r
"""
# By the access key that each ends up with.
PROVIDERS = {
    "Plain": {"AWS_ACCESS_KEY_ID": "Plain", "AWS_SECRET_ACCESS_KEY": "0000"},
    "AssumeRole": {"AWS_PROFILE": "role"},
    "AssumeRoleWithWebIdentity": {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": "token"},
    "Sso": {"AWS_PROFILE": "sso"},
    "Container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "https://localhost/keys"},
}
ROLES = ("AssumeRole", "AssumeRoleWithWebIdentity")


@pytest.fixture(scope="module")
def own_certificates():
    (file,) = VENV.glob("lib/*/site-packages/lakesift/lib/*.pem")
    return file


@pytest.fixture
def machine(tmp_path):
    """A folder for mock_aws.py, of a system without certificates. It is also the user's home."""
    make_certificate(tmp_path, ",".join(f"DNS:{host}" for host in HOSTS))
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


def seen_by_aws(machine, provider, mounts=None, command=COUNT, **variables):
    (machine / "mounts.json").write_text(json.dumps(mounts or {}))
    env = {"PATH": os.defpath, "HOME": str(machine), "AWS_REGION": "us-east-1"}
    env |= {"AWS_EC2_METADATA_DISABLED": "true", **PROVIDERS[provider], **variables}
    command = [*IN_NAMESPACES, "--net", sys.executable, PROGRAMS / "mock_aws.py", machine, *command]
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


@pytest.mark.parametrize("provider", ROLES)
def test_sts_that_answers_late_does_no_harm(machine, provider):
    program = """if True:
        import sys, lakesift
        for millis in (500, 60_000):
            try:
                lakesift.open("s3://tables/t", storage={"s3.connection.timeout": millis})
            except lakesift.IoError as error:
                print("no keys" in str(error), file=sys.stderr)
    """
    give_system(machine, machine / "ca.pem")
    command = [VENV / "bin/python", "-c", program]
    seen = seen_by_aws(machine, provider, command=command, MOCK_STS_SECONDS="2")
    assert seen["error"].split() == ["True", "False"], seen
    assert seen["keys"] == [provider]


@pytest.mark.parametrize(
    ("provider", "lifetime", "requests"),
    # The SDK has a cache of its own for a profile's role, which renews it in its last seconds.
    [*((role, 3600, 2) for role in ROLES), (ROLES[1], 60, 4)],
)
def test_a_role_is_assumed_again_in_a_child_and_before_it_expires(
    machine, provider, lifetime, requests
):
    program = """if True:
        import contextlib, os, lakesift
        def try_to_open():
            with contextlib.suppress(lakesift.IoError):
                lakesift.open("s3://tables/t")
        try_to_open()
        os.wait() if os.fork() else try_to_open()
    """
    give_system(machine, machine / "ca.pem")
    command = [VENV / "bin/python", "-c", program]
    seen = seen_by_aws(
        machine, provider, command=command, MOCK_KEY_SECONDS=str(lifetime), MOCK_S3_SECONDS="1.1"
    )
    assert seen["sts requests"] == requests, seen
    assert seen["error"] == ""


@pytest.mark.parametrize("file", ["config", "credentials"])
@pytest.mark.parametrize(("profile", "key"), [("role", ROLES[0]), ("web", ROLES[1])])
def test_a_profiles_role_in_either_file(machine, file, profile, key):
    give_system(machine, machine / "ca.pem")
    if file == "credentials":
        (machine / ".aws/config").unlink()
        (machine / ".aws/credentials").write_text(PROFILES.replace("[profile ", "["))
    seen = seen_by_aws(machine, "AssumeRole", AWS_PROFILE=profile)
    assert seen["keys"] == [key], seen


def test_no_other_identity_stands_in_for_a_role_that_fails(machine):
    give_system(machine, machine / "ca.pem")
    seen = seen_by_aws(machine, "Container", AWS_PROFILE="orphan")
    assert seen["keys"] == []
    assert f"no keys, since the role {ROLE} could not be assumed" in seen["error"]


def test_sts_is_asked_in_amazons_region_and_not_the_stores(machine):
    give_system(machine, machine / "ca.pem")
    command = [*COUNT, "--storage=s3.region=auto", "--storage=s3.endpoint=https://localhost"]
    assert seen_by_aws(machine, ROLES[1], command=command)["sts requests"] == 1


def test_its_own_certificates_include_amazons(own_certificates):
    trusted = ssl.create_default_context(cafile=own_certificates).get_ca_certs()
    assert any((("commonName", "Amazon Root CA 1"),) in each["subject"] for each in trusted)
