# Copy to .gitlab-ci.yml. requirements.txt names irforge, with its s3 extra, by git URL or wheel.
# Set IRFORGE_REMOTE and the AWS keys as CI variables, and keep the keys that can write to protected branches.
models:
  image: python:3.12
  parallel: 2
  variables:
    IRFORGE_TOOLCHAINS: $CI_PROJECT_DIR/.toolchains
    IRFORGE_REMOTE_MODE: read-only
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        IRFORGE_REMOTE_MODE: read-write
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - pip install -r requirements.txt
    - irforge plan --check
    - irforge "shard=$CI_NODE_INDEX/$CI_NODE_TOTAL"
  artifacts:
    when: always
    paths: [cache/blobs, cache/reports]
    reports:
      junit: cache/reports/junit.xml
