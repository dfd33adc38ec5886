# Save this file as .github/workflows/pawl.yaml in the fleet's repository.
# Set the variable PAWL_URL to the URL of Pawl's linux_amd64 archive, and PAWL_SHA256 to its hash from checksums.txt.
# Also set the secret PAWL_GITHUB_TOKEN, because a push made with the workflow's own token starts no other workflow.
name: Pawl
on:
  pull_request:
  schedule: [{cron: "17 * * * *"}]
  workflow_dispatch:
permissions:
  contents: read
concurrency: pawl-${{ github.ref }}
jobs:
  pawl:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - name: Install Pawl
        env:
          PAWL_URL: ${{ vars.PAWL_URL }}
          PAWL_SHA256: ${{ vars.PAWL_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --output pawl.tar.gz "$PAWL_URL"
          echo "$PAWL_SHA256  pawl.tar.gz" | sha256sum --check
          tar -xzf pawl.tar.gz pawl
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"

      # This step checks out the merge of the pull request into its base branch, so HEAD^ is the base.
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v5
        with: {fetch-depth: 2, persist-credentials: false}
      - name: Check the pull request
        if: github.event_name == 'pull_request'
        run: |
          pawl lint -o github
          pawl check --base HEAD^ -o markdown >> "$GITHUB_STEP_SUMMARY"

      # minAge counts from when Pawl first saw a version. This cache keeps those times between runs.
      - if: github.event_name != 'pull_request'
        uses: actions/cache@v4
        with:
          path: ~/.cache/pawl
          key: pawl-${{ github.run_id }}
          restore-keys: pawl-
      - name: Make the updates that are due
        if: github.event_name != 'pull_request'
        env:
          GITHUB_TOKEN: ${{ secrets.PAWL_GITHUB_TOKEN }}
        run: pawl apply "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
