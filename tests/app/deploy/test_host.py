"""What the docs and the image ask of the machines around Postern."""

import json
import os
import re
import shutil
import subprocess
from datetime import timedelta

import pytest
from cryptography import x509
from sqlalchemy import make_url

from app.services.storage.store import Store
from app.settings import Settings
from tests.photos import ROOT


def test_any_command_finds_the_database_password_without_an_entry_point(
    postgres, tmp_path, monkeypatch
):
    url = make_url(postgres.new_database())._replace(password=None)
    monkeypatch.setenv("POSTERN_DATABASE_PASSWORD_FILE", str(postgres.password_file))
    Store(Settings(data_dir=tmp_path, database_url=str(url))).close()
    final_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert "\nWORKDIR /data\n" in final_stage and "ENTRYPOINT" not in final_stage


def test_the_certificate_recipe_meets_apples_rules(tmp_path):
    recipe = re.search(
        r"```sh\n(openssl.*?)postern serve", (ROOT / "docs/console.md").read_text(), re.S
    )
    check = "openssl verify -x509_strict -purpose sslserver -CAfile ca.pem cert.pem"
    subprocess.run(["sh", "-ec", recipe[1] + check], cwd=tmp_path, check=True)
    certificate = x509.load_pem_x509_certificate((tmp_path / "cert.pem").read_bytes())
    found = {type(one.value): one.value for one in certificate.extensions}
    assert not found[x509.BasicConstraints].ca and x509.SubjectAlternativeName in found
    assert list(found[x509.ExtendedKeyUsage]) == [x509.ExtendedKeyUsageOID.SERVER_AUTH]
    assert certificate.not_valid_after_utc - certificate.not_valid_before_utc <= timedelta(825)


def test_the_docs_name_the_cuda_that_the_locked_torch_needs():
    major = re.search(r"^cuda-toolkit==(\d+)", (ROOT / "requirements.lock").read_text(), re.M)[1]
    assert f"a driver for CUDA {major}" in (ROOT / "docs/settings.md").read_text()


def test_compose_passes_every_setting_from_the_shell_or_a_file(tmp_path):
    if not shutil.which("docker-compose"):
        pytest.skip("needs docker-compose")

    plain = {name: value for name, value in os.environ.items() if "POSTERN" not in name}

    def replica(**shell):
        command = ["docker-compose", "config", "--format", "json"]
        found = subprocess.check_output(command, cwd=tmp_path, env=plain | shell)
        return json.loads(found)["services"]["postern-2"]["environment"]

    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    given = {f"POSTERN_{name.upper()}": f"/{name}" for name in Settings.model_fields}
    from_shell = replica(**given)
    fixed = {name for name in given if from_shell.get(name) != given[name]}
    assert {from_shell[name].split("/")[1] for name in fixed} == {
        "data",
        "models",
        "keys",
        "secrets",
        "",
    }
    given["POSTERN_NOT_YET_INVENTED"] = "1"
    (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in given.items()))
    from_file = replica()
    assert {name for name in given if from_file.get(name) != given[name]} == fixed
