import io
import os
import tarfile

import requests
from standardwebhooks import Webhook

BASE = "antigravity-preview-09-2026"


def inline(target, content):
    return {"type": "inline", "target": target, "content": content}


def ids(list_page, field, **query):
    """Of every page, one item at a time."""
    page = list_page(page_size=1, **query)
    rest = ids(list_page, field, **{**query, "page_token": page.next_page_token}) if page.next_page_token else []
    return [item.id for item in getattr(page, field)] + rest


def test_agents(client, create, name, refused):
    base = {"type": "remote", "sources": [inline("workspace/log", "base\n")]}
    client.agents.create(id=name, base_agent=BASE, base_environment=base)
    for word in ("one", "two"):
        run = create(f"$ echo {word} >> /workspace/log; cat /workspace/log", agent=name)
        assert run.output_text == f"base\n{word}"

    client.agents.update(name, description="Keeps notes")
    assert client.agents.get(name).description == "Keeps notes"
    assert name in ids(client.agents.list, "agents")
    client.agents.delete(name)
    with refused(404, "no saved agent"):
        client.agents.get(name)


def test_templates(client, create, name, refused):
    templates = client.agents.templates
    assert templates.create(id=name, base_agent=BASE, system_instruction="FIRST").id == f"{name}@v1"
    client.agents.create(id=name, template=f"{name}@latest")
    templates.update(name, system_instruction="SECOND")
    assert templates.get(f"{name}@v1").system_instruction == "FIRST"
    assert f"{name}@v2" in ids(templates.list, "agent_templates")
    assert ids(client.agents.list, "agents", template=name) == [name]
    assert create("prompt?", agent=name).output_text.startswith("SECOND")

    with refused(400, "uses the template"):
        templates.delete(name)
    client.agents.delete(name)
    templates.delete(name)
    with refused(404, "no template"):
        templates.get(name)


def test_a_templates_environment_lasts(client, create, name):
    environment = {"type": "remote", "sources": [inline("log", "base\n")]}
    client.agents.templates.create(id=name, base_agent=BASE, environment=environment)
    agent = client.agents.create(id=name, template=f"{name}@v1")
    assert create("$ echo one >> log", agent=name).environment_id == agent.environment_id
    assert create("$ cat log", agent=name).output_text == "base\none"


def test_environments(client, create, refused):
    environments = client.environments
    made = environments.create(sources=[inline("note", "kept")], env={"WHO": {"value": "me"}}, network="disabled")
    fork = environments.create(from_environment=made.id)
    assert {made.id, fork.id} <= set(ids(environments.list, "environments"))

    environments.delete(made.id)
    with refused(404, made.id):
        environments.get(made.id)
    assert create("$ echo $(cat /note) $WHO", environment=fork.id).output_text == "kept me"
    assert environments.get(fork.id).status == "active"


def test_files(client, tmp_path):
    files, place = client.environments.files, {"environment": client.environments.create().id}
    # More than one of the SDK's chunks.
    content = os.urandom(9 * 1024 * 1024)
    (tmp_path / "data").write_bytes(content)
    files.upload(path="workspace/naïve data.bin", file=tmp_path / "data", **place)
    assert files.download(path="workspace/naïve data.bin", **place) == content

    (tmp_path / "data").write_text("small")
    files.upload(path="workspace/naïve data.bin", file=tmp_path / "data", overwrite=True, **place)
    with tarfile.open(tmp_path / "pack.tgz", "w:gz") as tar:
        tar.add(tmp_path / "data", "deep/a.txt")
    files.upload(path="workspace/pack", file=tmp_path / "pack.tgz", extract=True, **place)

    listed = files.list(path="workspace", recursive=True, **place).files
    assert {entry.path: entry.size_bytes for entry in listed if entry.size_bytes} == {
        "workspace/naïve data.bin": 5,
        "workspace/pack/deep/a.txt": 5,
    }
    with tarfile.open(fileobj=io.BytesIO(files.download(path="workspace/pack", **place))) as tar:
        assert tar.extractfile("./deep/a.txt").read() == b"small"


def test_credentials(client, create, name, refused):
    credentials = client.credentials
    credentials.create(id=name, type="bearer_token", token="the-old-token")
    environment = {"type": "remote", "network": {"allowlist": [{"domain": "api.test", "credential": name}]}}
    call = "$ curl -sS https://api.test/"
    first = create(call, environment=environment)
    assert first.output_text == "refused"
    credentials.update(name, type="bearer_token", token="the-right-token")
    assert create(call, environment=first.environment_id).output_text == "welcome"

    stored = credentials.get(name)
    assert stored.status == "active"
    assert "the-right-token" not in stored.model_dump_json()
    assert name in ids(credentials.list, "credentials")
    credentials.delete(name)
    with refused(404, name):
        credentials.get(name)


def test_triggers(client, eventually, refused):
    triggers = client.triggers
    interaction = {"agent": BASE, "input": "$ echo run >> log; wc -l < log", "environment": "remote"}
    trigger = triggers.create(schedule="0 9 29 2 *", time_zone="Europe/Paris", interaction=interaction)
    assert trigger.next_run_time
    assert trigger.id in ids(triggers.list, "triggers")
    triggers.update(trigger.id, status="paused")
    assert triggers.get(trigger.id).status == "paused"

    for count in ("1", "2"):
        started = triggers.run(trigger.id)
        execution = eventually(
            lambda: triggers.list_executions(trigger.id).trigger_executions[0],
            lambda newest: newest.status != "in_progress",
        )
        assert (execution.id, execution.status) == (started.id, "completed")
        assert client.interactions.get(execution.interaction_id).output_text == count

    triggers.delete(trigger.id)
    with refused(404, "no trigger"):
        triggers.get(trigger.id)


def test_webhooks(client, create, name, eventually, refused):
    def delivery(number, secret):
        inbox = f"{os.environ['INBOX_URL']}/{name}"
        post = eventually(lambda: requests.get(inbox).json()[number:])[0]
        return Webhook(secret).verify(post["body"], post["headers"])

    webhooks = client.webhooks
    made = webhooks.create(uri=f"https://hooks.test/{name}", subscribed_events=["interaction.completed"])
    run = create("hi", background=True)
    assert delivery(0, made.new_signing_secret)["data"] == {"id": run.id}

    rotated = webhooks.rotate_signing_secret(made.id, revocation_behavior="revoke_previous_secrets_immediately")
    webhooks.ping(made.id)
    assert delivery(1, rotated.secret)["type"] == "webhook.ping"

    webhooks.update(made.id, state="disabled")
    assert webhooks.get(made.id).state == "disabled"
    assert ids(webhooks.list, "webhooks") == [made.id]
    webhooks.delete(made.id)
    with refused(404, "no webhook"):
        webhooks.get(made.id)
