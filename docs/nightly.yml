# Save this as .github/workflows/ralph.yml. Set the variable RALPH_GIT_URL to a clone address of Ralph,
# and the secret ANTHROPIC_API_KEY. In the repository's settings, let Actions create pull requests.
name: Ralph

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

# Two runs at once would pay for the same issues twice.
concurrency: ralph

permissions:
  contents: write
  issues: write
  pull-requests: write
  checks: read
  statuses: read

jobs:
  night:
    runs-on: ubuntu-22.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          # Otherwise the token is in git's settings, where the agent can read it.
          persist-credentials: false
      - name: Install Ralph, its sandbox and the agent
        env:
          RALPH_GIT_URL: ${{ vars.RALPH_GIT_URL }}
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          npm install --global @anthropic-ai/claude-code
          cargo install --locked --git "$RALPH_GIT_URL" ralph
          git config --global user.name Ralph
          git config --global user.email ralph@users.noreply.github.com
      - name: Work through the issues
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ github.token }}
        # Exit code 4 is a limit, and the next night goes on. 3 needs a person, and fails the job.
        run: ralph-loop --issues ralph --pr --sandbox --max-cost 20 --max-runtime 5h || test $? -eq 4
