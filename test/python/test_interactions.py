import base64

import pytest


def test_conversation_and_files_mix_freely(create, snapshot, tmp_path):
    write = "$ python -c 'print(0, 1, 1, 2, 3, 5)' > fibonacci.txt"
    first = create(write)
    files = {"environment": first.environment_id}
    chat = {"previous_interaction_id": first.id}

    assert create("$ cat fibonacci.txt", **files, **chat).output_text == "0 1 1 2 3 5"
    assert create("again", **files, **chat).output_text == f"You said: {write} | again"
    assert create("again", **files).output_text == "You said: again"
    assert "No such file" in create("$ cat fibonacci.txt", **chat).output_text

    with snapshot(first.environment_id) as tar:
        assert "./fibonacci.txt" in tar.getnames()
        tar.extractall(tmp_path, filter="data")
    assert (tmp_path / "fibonacci.txt").read_text() == "0 1 1 2 3 5\n"


def test_runs_of_a_saved_agent_do_not_share_files(client, create):
    source = {"type": "inline", "target": "workspace/log", "content": "base\n"}
    client.agents.create(
        id="notes",
        base_agent="antigravity-preview-09-2026",
        base_environment={"type": "remote", "sources": [source]},
    )
    for word in ("one", "two"):
        run = create(f"$ echo {word} >> /workspace/log; cat /workspace/log", agent="notes")
        assert run.output_text == f"base\n{word}"

    assert client.agents.get("notes").id == "notes"
    client.agents.delete("notes")
    assert "notes" not in [agent.id for agent in client.agents.list().agents]


def test_stream_and_steps_agree(client, create):
    events = list(create('$ echo hello\n! list_files {"path": "/workspace"}', stream=True))
    _, *steps = client.interactions.get(events[-1].interaction.id).steps
    deltas = [event.delta for event in events if event.event_type == "step.delta"]

    assert [event.step.type for event in events if event.event_type == "step.start"] == [step.type for step in steps]
    assert "".join(delta.text for delta in deltas if delta.type == "text") == steps[-1].content[0].text
    assert [delta.result for delta in deltas if delta.type == "code_execution_result"] == [steps[2].result]
    assert steps[1].arguments.code == "echo hello"
    assert steps[2].result == "hello\n"


def test_an_image_and_a_budget_are_accepted(client, create):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n\xff\xfe").decode()
    run = create(
        [{"type": "text", "text": "look"}, {"type": "image", "data": data, "mime_type": "image/png"}],
        agent_config={"type": "antigravity", "max_total_tokens": 50_000},
    )
    assert run.status == "completed"
    assert run.usage.total_tokens > 0
    assert client.interactions.get(run.id).steps[0].content[1].data == data


def test_errors_carry_their_status(client, create):
    run = create("hi")
    client.interactions.delete(run.id)
    with pytest.raises(Exception, match="no interaction") as raised:
        client.interactions.get(run.id)
    assert raised.value.status_code == 404
