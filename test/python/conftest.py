import io
import os
import tarfile

import pytest
import requests
from google import genai

# Read at import: without it the SDK would call Google.
BASE_URL = os.environ["GOOGLE_GEMINI_BASE_URL"]


@pytest.fixture
def client():
    with genai.Client() as opened:
        yield opened


@pytest.fixture
def create(client):
    """The server's scripted model runs `$ COMMAND` lines; to other text it repeats what the user has said."""

    def run(text, **fields):
        defaults = {"agent": "antigravity-preview-09-2026", "environment": "remote"}
        return client.interactions.create(input=text, **{**defaults, **fields})

    return run


@pytest.fixture
def snapshot():
    def download(environment_id):
        response = requests.get(
            f"{BASE_URL}/v1beta/files/environment-{environment_id}:download",
            params={"alt": "media"},
            headers={"x-goog-api-key": os.environ["GEMINI_API_KEY"]},
        )
        response.raise_for_status()
        return tarfile.open(fileobj=io.BytesIO(response.content))

    return download
