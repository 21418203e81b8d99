#!/usr/bin/env python3
"""Usage: draft_report.py OWNER/REPO CLONE OUT_FOLDER"""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

PAGE_SIZE = 100


def get_all(repo, resource):
    """Counts pages itself: GitHub's links to the next page name the repository by a number, which no rule allows."""
    items = []
    while len(items) % PAGE_SIZE == 0:
        url = f"https://api.github.com/repos/{repo}/{resource}?per_page={PAGE_SIZE}&page={len(items) // PAGE_SIZE + 1}"
        try:
            with urlopen(Request(url, headers={"Accept": "application/vnd.github+json"}), timeout=60) as response:
                page = json.load(response)
        except HTTPError as error:
            sys.exit(f"{url} answered {error.code}: {error.read(500).decode(errors='replace')}")
        if not page:
            break
        items += page
    return items


def git(clone, *words):
    command = ["git", "-C", clone, "--literal-pathspecs", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout.strip()


def plain(text):
    """One line that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>])", r"\\\1", " ".join(text.split()))


def section(issue, clone, paths_by_name):
    words = re.findall(r"[\w-]+(?:\.[\w-]+)+", f"{issue['title']} {issue.get('body') or ''}")
    paths = sorted({path for word in words for path in paths_by_name.get(word, [])})[:5]
    labels = ", ".join(label["name"] for label in issue["labels"])
    lines = [f"## #{issue['number']} {plain(issue['title'])}", "", f"- Labels: {plain(labels) or 'none'}"]
    for path in paths:
        change = git(clone, "log", "-1", "--format=%h %s", "--", path)
        lines.append(f"- Mentions {plain(path)}, last changed in {plain(change)}")
    return "\n".join([*lines, "- Proposal: none yet"])


def main(repo, clone, out):
    # GitHub lists pull requests among the issues.
    issues = [issue for issue in get_all(repo, "issues") if "pull_request" not in issue]
    labels = ", ".join(label["name"] for label in get_all(repo, "labels"))
    paths_by_name = {}
    for path in git(clone, "ls-files", "-z").split("\0"):
        paths_by_name.setdefault(Path(path).name, []).append(path)

    commit = git(clone, "rev-parse", "--short", "HEAD")
    head = f"# Triage of {repo}\n\nOpen issues: {len(issues)}. Commit: {commit}. Labels: {plain(labels) or 'none'}."
    sections = [section(issue, clone, paths_by_name) for issue in issues]
    Path(out, "issues.json").write_text(json.dumps(issues, indent=1))
    Path(out, "triage.md").write_text("\n\n".join([head, *sections]) + "\n")
    print(f"Drafted {Path(out, 'triage.md')}. Open issues: {len(issues)}.")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
