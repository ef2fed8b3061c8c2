# Copy to .gitlab-ci.yml. requirements.txt names irforge, with its s3 extra, by git URL or wheel.
# Set IRFORGE_REMOTE and the AWS keys as CI variables, and keep the keys that can write to protected branches.
# A merge request gets a comment on what it does to the models, if COMMENT_TOKEN is a project access token with the
# Reporter role and the api scope. A protected tag such as v1.4 becomes a signed release: put the private key in
# IRFORGE_SIGNING_KEY, a protected variable of the type File, and commit the public one as release.pub.
default:
  image: python:3.12
  before_script:
    - pip install -r requirements.txt

variables:
  IRFORGE_REMOTE_MODE: read-only

models:
  parallel: 2
  variables:
    IRFORGE_TOOLCHAINS: $CI_PROJECT_DIR/.toolchains
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        IRFORGE_REMOTE_MODE: read-write
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - irforge plan --check
    - irforge "shard=$CI_NODE_INDEX/$CI_NODE_TOTAL"
  artifacts:
    when: always
    paths: [cache/blobs, cache/reports]
    reports:
      junit: cache/reports/junit.xml

review:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The first is set only in a pipeline for merged results.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - git fetch --depth 1 origin "+$base:refs/irforge/base"
    - irforge diff irforge/base
  after_script:
    - |
      if [ -n "$COMMENT_TOKEN" ] && [ -f cache/reports/diff.md ]; then
        curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $COMMENT_TOKEN" \
          --data-urlencode body@cache/reports/diff.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    when: always
    expose_as: What changed in the models
    paths: [cache/reports/diff.html]

release:
  rules:
    - if: $CI_COMMIT_TAG =~ /^v/
  script:
    - irforge release "version=${CI_COMMIT_TAG#v}"
    - irforge verify cache/release/*.tar.gz --key release.pub
    - |
      curl --fail --silent --show-error --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file cache/release/*.tar.gz \
        "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/models/${CI_COMMIT_TAG#v}/"
  artifacts:
    paths: [cache/release]
