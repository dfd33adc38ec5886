# Add these jobs to .gitlab-ci.yml in the fleet's repository, and create a pipeline schedule.
# Set the variable PAWL_URL to the URL of Pawl's linux_amd64 archive, and PAWL_SHA256 to its hash from checksums.txt.
# Also set GITLAB_TOKEN, masked and protected, to a project access token with the scope api.
.pawl:
  image: buildpack-deps:stable-scm
  timeout: 20m
  before_script:
    - curl --fail --silent --show-error --location --output /tmp/pawl.tar.gz "$PAWL_URL"
    - echo "$PAWL_SHA256  /tmp/pawl.tar.gz" | sha256sum --check
    - tar -xzf /tmp/pawl.tar.gz -C /usr/local/bin pawl

pawl-check:
  extends: .pawl
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - pawl lint
    - pawl check --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA"

pawl-apply:
  extends: .pawl
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: pawl
  variables:
    GIT_STRATEGY: none
  # minAge counts from when Pawl first saw a version. This cache keeps those times between runs.
  cache: {key: pawl, paths: [.pawl], when: always}
  script:
    - |
      echo "forges: [{url: '$CI_SERVER_URL', kind: gitlab, token: {env: GITLAB_TOKEN}}]" > pawl-config.yaml
    - pawl apply "$CI_PROJECT_URL.git" --config pawl-config.yaml --data-dir .pawl
