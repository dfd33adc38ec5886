# For .gitlab-ci.yml in the fleet's repository, with a pipeline schedule.
# Set the variables PAWL_URL, to where you keep the archive for linux_amd64, and PAWL_SHA256, from checksums.txt.
# Set GITLAB_TOKEN too, masked and protected: a project's access token with the scope api.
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
  # minAge counts from when a version was first seen, which is remembered here.
  cache: {key: pawl, paths: [.pawl], when: always}
  script:
    - |
      echo "forges: [{url: '$CI_SERVER_URL', kind: gitlab, token: {env: GITLAB_TOKEN}}]" > pawl-config.yaml
    - pawl apply "$CI_PROJECT_URL.git" --config pawl-config.yaml --data-dir .pawl
