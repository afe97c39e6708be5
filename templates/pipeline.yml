# The CI/CD component: merge requests plan, the default branch applies, and a schedule on it checks for drift.
# `tgpipe init` writes the part after `---`, with the inputs filled in, as a parent pipeline.
spec:
  inputs:
    image:
      description: An image built from tgpipe's Dockerfile, for these jobs and the generated ones.
      type: string
      default: $TGPIPE_IMAGE
    directory:
      description: The directory whose stacks get jobs, from the repository's root.
      type: string
      default: "."
    prefix:
      description: Starts each job's name, so that the component can be included more than once. It must not start with a dot.
      type: string
      default: ""
    stacks:
      description: The stacks to run in a pipeline that is started by hand, by the API or by a schedule. Separate globs or names with spaces.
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
    # A newer commit would cancel an apply that is still waiting for its click.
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
    GIT_DEPTH: "0"
  before_script:
    - command -v tgpipe || { echo "This job's image has no tgpipe. Set the CI/CD variable TGPIPE_IMAGE."; exit 1; }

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
