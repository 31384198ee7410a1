import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import token_for


@pytest.mark.heavy
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(server, tmp_path):
    checks = "not_a_server_error,ignored_auth,status_code_conformance,response_schema_conformance"
    options = [f"--checks={checks}", "--seed=7", "--max-examples=20", "--phases=examples,coverage,fuzzing"]
    header = f"--header=Authorization: Bearer {token_for(server.project, 'auditor')}"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        header,
        *options,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert "Traceback" not in (server.project.folder / "server.log").read_text()
