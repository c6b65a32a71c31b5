import os
from pathlib import Path

import pytest
from support import recurrent_model

# Tests, and the programs that they start, leave the user's cache alone.
os.environ["CINTER_CACHE_MB"] = "0"


@pytest.fixture
def recurrent(tmp_path):
    return recurrent_model(tmp_path / "model.onnx")


@pytest.fixture
def models():
    if not os.environ.get("CINTER_MODELS"):
        pytest.skip("$CINTER_MODELS is not set")
    return Path(os.environ["CINTER_MODELS"])
