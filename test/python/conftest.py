import asyncio
import io
import os
import tarfile
import time
import uuid

import pytest
import requests
from google import genai

# Read at import: without it the SDK would call Google.
BASE_URL = os.environ["GOOGLE_GEMINI_BASE_URL"]


class Awaited:
    """The async client behind the sync one's face, so that each test is written once."""

    def __init__(self, target, loop):
        self.target, self.loop = target, loop

    def __getattr__(self, name):
        return Awaited(getattr(self.target, name), self.loop)

    def __call__(self, *args, **fields):
        result = self.loop.run_until_complete(self.target(*args, **fields))
        return self.events(aiter(result)) if hasattr(result, "__aiter__") else result

    def events(self, stream):
        while event := self.loop.run_until_complete(anext(stream, None)):
            yield event


@pytest.fixture(params=["sync", "async"])
def client(request):
    with genai.Client() as opened, asyncio.Runner() as runner:
        yield opened if request.param == "sync" else Awaited(opened.aio, runner.get_loop())
        runner.run(opened.aio.aclose())


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex}"


@pytest.fixture
def eventually():
    def wait(read, until=bool):
        deadline = time.monotonic() + 120
        while not until(value := read()):
            assert time.monotonic() < deadline, value
            time.sleep(0.1)
        return value

    return wait


@pytest.fixture
def refused():
    def expect(status, message):
        return pytest.raises(Exception, match=message, check=lambda error: error.status_code == status)

    return expect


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
