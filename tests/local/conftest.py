import gc

import pytest

from tests.local.tiny import build_tiny_encoder, build_tiny_model


@pytest.fixture(scope="package", autouse=True)
def quick_collections():
    """The trainer collects garbage twice a tuning, and a look at all that torch has imported takes half a second."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return build_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return build_tiny_encoder(tmp_path_factory.mktemp("encoder"))
