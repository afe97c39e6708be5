# The CI/CD component: merge requests plan, the default branch applies, and a schedule on it checks for drift.
# With its defaults it is parent.yml. Change the two together.
spec:
  inputs:
    image:
      description: An image built from tgpipe's Dockerfile, for these jobs and the generated ones. With none, these jobs compile TGPIPE_GIT_URL.
      type: string
      default: $TGPIPE_IMAGE
    directory:
      description: The directory whose stacks get jobs, from the repository's root.
      type: string
      default: "."
    prefix:
      description: Starts each job's name, so that the component can be included more than once.
      type: string
      default: ""
      # A leading dot would hide every job.
      regex: ^([^.].*)?$
    stacks:
      description: Globs, parted by spaces, of the stacks to run in a pipeline started by hand, by the API or by a schedule.
      type: string
      default: ""
    detect_stage:
      description: The stage that lints and writes the child pipeline.
      type: string
      default: test
    run_stage:
      description: A later stage, which runs the child pipeline.
      type: string
      default: deploy
    rules:
      description: The pipelines that get these jobs.
      type: array
      default:
        - if: $CI_PIPELINE_SOURCE == "merge_request_event"
        - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
---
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

.$[[ inputs.prefix ]]tgpipe-rules:
  rules: $[[ inputs.rules ]]

.$[[ inputs.prefix ]]tgpipe:
  extends: .$[[ inputs.prefix ]]tgpipe-rules
  stage: $[[ inputs.detect_stage ]]
  image: $[[ inputs.image ]]
  variables:
    TGPIPE_DIRECTORY: $[[ inputs.directory ]]
    TGPIPE_IMAGE: rust:1
    GIT_DEPTH: "0"
  before_script:
    - command -v tgpipe || cargo install --locked --git "${TGPIPE_GIT_URL:?set it, or TGPIPE_IMAGE, as a CI/CD variable}" tgpipe

$[[ inputs.prefix ]]lint-stacks:
  extends: .$[[ inputs.prefix ]]tgpipe
  script:
    - tgpipe lint "./$TGPIPE_DIRECTORY" --format codequality --output tgpipe-lint.json
  artifacts:
    when: always
    reports:
      codequality: tgpipe-lint.json

$[[ inputs.prefix ]]detect-changes:
  extends: .$[[ inputs.prefix ]]tgpipe
  variables:
    TGPIPE_JOB_IMAGE: $[[ inputs.image ]]
    TGPIPE_STACKS: $[[ inputs.stacks ]]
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

$[[ inputs.prefix ]]run-stacks:
  extends: .$[[ inputs.prefix ]]tgpipe-rules
  stage: $[[ inputs.run_stage ]]
  # Inherited variables would override those of every generated job.
  inherit:
    variables: false
  trigger:
    include:
      - artifact: tgpipe-pipeline.yml
        job: $[[ inputs.prefix ]]detect-changes
    strategy: depend
