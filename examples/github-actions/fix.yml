# Copy this to .github/workflows/. README.md says what it needs.
name: Berth

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  fix:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # Inputs reach the shell as variables, so that none is read as a command.
      TASK: ${{ inputs.task }}
      BRANCH: berth/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 24

      - name: Install Berth
        working-directory: ${{ runner.temp }}
        env:
          RUNTIME_GIT_URL: ${{ vars.RUNTIME_GIT_URL }}
        run: |
          # Ubuntu restricts the user namespaces that the sandbox is made of. This machine is thrown away afterwards.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install -g "$(npm pack --silent "$RUNTIME_GIT_URL")"
          berth setup

      # The agent gets neither the model's key nor the token that the checkout left in git's config.
      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: berth run - --repo . --branch "$BRANCH" <<<"$TASK" >"$RUNNER_TEMP/answer.md"
        shell: bash

      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git show-ref --quiet "refs/heads/$BRANCH" || exit 0
          git push origin "$BRANCH"
          gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title "${TASK:0:72}" --body-file "$RUNNER_TEMP/answer.md"
