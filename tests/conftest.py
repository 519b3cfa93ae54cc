import os
import shutil

import pytest
from huggingface_hub import constants
from hypothesis import settings
from support import SAMPLE, run
from tiny_models import TinyModels

from emocause.extract.pretrained.checkpoints import bound_hub_timeout

bound_hub_timeout()  # the tests also download through transformers
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_kept_weights(tmp_path_factory):
    os.environ["HF_ASSETS_CACHE"] = constants.HF_ASSETS_CACHE = str(tmp_path_factory.mktemp("assets"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return TinyModels(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def _extracted(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("sample")
    for modality, kind in (("text", "roberta"), ("audio", "whisper"), ("video", "dinov2")):
        run("extract-features", SAMPLE, "-o", folder / "features.h5", "--modality", modality, "--encoder", tiny(kind))
    run("fit-stages", folder / "features.h5", "-o", folder / "model", "--epochs", 30, "--members", 1)
    return folder


@pytest.fixture
def sample(_extracted):
    """Fills the working folder with the sample's three stores, from tiny encoders, and a model fitted on them."""
    shutil.copytree(_extracted, os.getcwd(), dirs_exist_ok=True)
