"""/openapi.json is a valid description, by the judgement of another program."""

import pytest
from openapi_spec_validator import validate


@pytest.mark.parametrize("token", [None, "secret"])
def test_description_is_valid(root, serve, tmp_path, token):
    (tmp_path / "tokens").write_text("read secret\n")
    daemon = serve(*(("--token-file", tmp_path / "tokens") if token else ()), root)
    description = daemon.connect("http", token).json("/openapi.json")
    validate(description)
    assert bool(description["security"]) == bool(token)
    assert "get" in description["paths"]["/records"]
