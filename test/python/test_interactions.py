import base64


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


def test_a_background_run_is_polled_and_its_stream_resumed(client, create, eventually):
    run = create("$ echo hello", background=True)
    assert run.status == "in_progress"
    assert run.environment_id
    whole = list(client.interactions.get(run.id, stream=True))
    ended = eventually(lambda: client.interactions.get(run.id), lambda seen: seen.status != "in_progress")
    assert (ended.status, ended.output_text) == ("completed", "hello")

    rest = list(client.interactions.get(run.id, stream=True, last_event_id=whole[2].event_id))
    assert rest == whole[3:]
    assert rest[-1].event_type == "interaction.completed"


def test_a_cancelled_run_can_be_continued(client, create, eventually):
    run = create("$ sleep 600", background=True)
    eventually(lambda: "code_execution_call" in [step.type for step in client.interactions.get(run.id).steps])
    assert client.interactions.cancel(run.id).status == "cancelled"
    after = create("$ echo awake", previous_interaction_id=run.id, environment=run.environment_id)
    assert after.output_text == "awake"


def test_a_function_makes_the_round_trip(create):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    run = create('! weather {"city": "Oslo"}', tools=[{"type": "function", "name": "weather", "parameters": parameters}])
    call = run.steps[-1]
    assert (run.status, call.name, call.arguments) == ("requires_action", "weather", {"city": "Oslo"})

    result = {"type": "function_result", "call_id": call.id, "name": call.name, "result": "Rain"}
    assert create([result], previous_interaction_id=run.id, environment=run.environment_id).output_text == "Rain"


def test_errors_carry_their_status(client, create, refused):
    run = create("hi")
    client.interactions.delete(run.id)
    with refused(404, "no interaction"):
        client.interactions.get(run.id)


def test_what_is_left_out_says_so(client, create, refused):
    with refused(400, "not plain model calls"):
        client.interactions.create(model="gemini-3.8-flash", input="hi")
    with refused(400, "deep-research"):
        create("hi", agent="deep-research-preview-04-2026")
    with refused(400, "does not support voices"):
        client.voices.list()
    with refused(400, "self_hosted"):
        client.environments.create(mode="self_hosted")
