import os

INSTRUCTIONS = "Write every report in haiku."
SKILL = "---\nname: report\ndescription: Writes the weekly report\n---\nStart with the totals.\n"
SOURCES = [
    {"type": "inline", "target": ".agents/AGENTS.md", "content": INSTRUCTIONS},
    {"type": "inline", "target": ".agents/skills/report/SKILL.md", "content": SKILL},
]


def test_from_inline_files_to_a_saved_agent_and_its_tarball(client, create, name, snapshot, tmp_path):
    trial = create("prompt?", environment={"type": "remote", "sources": SOURCES})
    assert INSTRUCTIONS in trial.output_text
    assert "Writes the weekly report" in trial.output_text

    repository = {"type": "repository", "source": os.environ["REPOSITORY_URL"], "target": "/workspace/sales"}
    agent = client.agents.create(
        id=name,
        base_agent="antigravity-preview-05-2026",
        system_instruction="You are an analyst.",
        base_environment={"type": "remote", "sources": [*SOURCES, repository]},
    )
    first = create('! use_skill {"name": "report"}\n$ sort /workspace/sales/sales.csv > report.txt', agent=agent.id)
    assert "Start with the totals." in first.output_text

    same = {"agent": agent.id, "environment": first.environment_id}
    second = create("prompt?", previous_interaction_id=first.id, **same)
    assert "You are an analyst." in second.output_text
    assert INSTRUCTIONS in second.output_text

    events = list(create("$ cat report.txt", previous_interaction_id=second.id, stream=True, **same))
    deltas = [event.delta for event in events if event.event_type == "step.delta"]
    assert "".join(delta.text for delta in deltas if delta.type == "text") == "apples,3\npears,5"
    assert events[-1].interaction.status == "completed"

    with snapshot(first.environment_id) as tar:
        tar.extractall(tmp_path, filter="data")
    assert (tmp_path / "report.txt").read_text() == "apples,3\npears,5\n"
    assert (tmp_path / "workspace/sales/sales.csv").read_text() == "pears,5\napples,3\n"
    assert (tmp_path / ".agents/AGENTS.md").read_text() == INSTRUCTIONS
