# Merge requests plan, the default branch applies, and a schedule on it checks for drift.
#
# The jobs get tgpipe through one of two CI/CD variables:
#   TGPIPE_IMAGE    an image built from tgpipe's Dockerfile, which the generated jobs run in too
#   TGPIPE_GIT_URL  tgpipe's git repository, which each job then compiles
#
# To run chosen stacks, start a pipeline by hand with TGPIPE_STACKS set to their globs.
workflow:
  rules:
    # A newer commit would cancel an apply that is still waiting, and its change would be lost.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      auto_cancel:
        on_new_commit: none
    # One pipeline for a merge request, with all of your jobs in it: the merge check reads only that one.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

.tgpipe-rules:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

.tgpipe:
  extends: .tgpipe-rules
  stage: test
  image: $TGPIPE_IMAGE
  variables:
    TGPIPE_DIRECTORY: "."
    TGPIPE_IMAGE: rust:1
    GIT_DEPTH: "0"
  before_script:
    - command -v tgpipe || cargo install --locked --git "${TGPIPE_GIT_URL:?set it, or TGPIPE_IMAGE, as a CI/CD variable}" tgpipe

lint-stacks:
  extends: .tgpipe
  script:
    - tgpipe lint "./$TGPIPE_DIRECTORY" --format codequality --output tgpipe-lint.json
  artifacts:
    when: always
    reports:
      codequality: tgpipe-lint.json

detect-changes:
  extends: .tgpipe
  variables:
    TGPIPE_JOB_IMAGE: $TGPIPE_IMAGE
    TGPIPE_STACKS: ""
  script:
    # The fallback has no Terragrunt, so the generated jobs are not to run in it.
    - test "$TGPIPE_JOB_IMAGE" != rust:1 || unset TGPIPE_JOB_IMAGE
    - |
      case $CI_PIPELINE_SOURCE:$CI_COMMIT_BRANCH in
        schedule:"$CI_DEFAULT_BRANCH") mode=drift ;;
        *:"$CI_DEFAULT_BRANCH") mode=apply ;;
        *) mode=plan ;;
      esac
    - tgpipe generate "./$TGPIPE_DIRECTORY" --mode "$mode" --output tgpipe-pipeline.yml
  artifacts:
    paths: [tgpipe-pipeline.yml]

run-stacks:
  extends: .tgpipe-rules
  stage: deploy
  # Inherited variables would override those of every generated job.
  inherit:
    variables: false
  trigger:
    include:
      - artifact: tgpipe-pipeline.yml
        job: detect-changes
    strategy: depend
