"""What the docs and the image ask of the machines around Postern."""

import re
import subprocess
from datetime import timedelta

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
