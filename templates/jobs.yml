# The hidden jobs that a generated pipeline extends; tgpipe embeds those it uses.
# They serve `runner: shell`. docs/setup.md lists the variables they get. The scripts are POSIX sh, and leave before_script to you.

# Only holds the steps that the jobs below share.
.terragrunt-steps:
  script:
    - &start |
      # Check the job's variables
      set -e
      fail() { printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2; exit 1; }
      # A before_script may have set -u, and most of these are set only where they apply.
      : "${STACK_PATH=}" "${STACK_NAME=}" "${STACK_COMMIT=}" "${STACK_GENERATE=}" "${TGPIPE_MODE=}" "${TGPIPE_PROJECT=}"
      : "${TGPIPE_REVIEW=}" "${TGPIPE_ENVIRONMENTS=}" "${TGPIPE_ALLOW_OUTDATED=}" "${TGPIPE_REMEDIATE=}"
      # A name is the end of its path, unless it was cleaned or shortened and so ends in a hash.
      case $STACK_NAME in *-[0-9a-f]????????[0-9a-f]) end=$STACK_PATH ;; *) end=$STACK_NAME ;; esac
      [ "${CI_JOB_NAME#*:}" = "$STACK_NAME" ] && [ "${STACK_PATH%"$end"}" != "$STACK_PATH" ] ||
        fail "this job's STACK_ variables are overridden" "remove them from the project, group, pipeline and manual job"
      key=$(printf %s "$STACK_COMMIT$STACK_PATH" | cksum | tr ' ' -)
      saved=$CI_PROJECT_DIR/.tgpipe/plans/$key
      work=$CI_PROJECT_DIR/.tgpipe/work/$key
      rm -rf "$work"
      mkdir -p "$work"
      cd "$CI_PROJECT_DIR"

    - &require-tgpipe |
      # Look for tgpipe
      command -v tgpipe >/dev/null ||
        fail "this job needs tgpipe" "set pipeline.job.image in .tgpipe.yml to an image that has it"

    - &refuse-outdated |
      # Refuse to undo a newer deployment
      if [ "$TGPIPE_ENVIRONMENTS" = true ] && [ "$TGPIPE_ALLOW_OUTDATED" != true ]; then
        refuse() { fail "$1" "use the newest pipeline, or retry with the CI/CD variable TGPIPE_ALLOW_OUTDATED=true"; }
        unsure() { refuse "cannot tell whether a newer commit is deployed: $1"; }
        [ -n "${CI_ENVIRONMENT_NAME-}" ] || unsure "the job has no environment"
        url="$CI_API_V4_URL/projects/$CI_PROJECT_ID/deployments?environment=$CI_ENVIRONMENT_NAME"
        url="$url&status=success&order_by=finished_at&sort=desc&finished_after=2000-01-01T00:00:00Z&per_page=1"
        ca=${CI_SERVER_TLS_CA_FILE-}
        if command -v curl >/dev/null; then
          printf 'header = "JOB-TOKEN: %s"\n' "$CI_JOB_TOKEN" |
            curl -q -K - -fsS -m 30 --retry 2 --retry-max-time 120 ${ca:+--cacert "$ca"} -o "$work/reply" "$url"
        else
          (
            trap 'rm -f "$work/wgetrc"' EXIT
            umask 077
            printf 'header = JOB-TOKEN: %s\n' "$CI_JOB_TOKEN" >"$work/wgetrc"
            wget --config="$work/wgetrc" -nv -T 30 -t 3 --max-redirect=0 ${ca:+--ca-certificate="$ca"} -O "$work/reply" "$url"
          )
        fi || unsure "the request to the deployments API failed (it needs curl or GNU wget)"
        if [ "$(tr -d ' \r\n' <"$work/reply")" != "[]" ]; then
          last=$(tr ',{' '\n\n' <"$work/reply" | sed -n 's/^ *"sha": *"\([0-9a-f]\{40,64\}\)".*/\1/p' | sed -n 1p)
          [ -n "$last" ] || unsure "the deployments API did not answer with a deployment"
          precedes() { git merge-base --is-ancestor "$1" "$2" 2>/dev/null; }
          # In a shallow clone only a yes can be trusted.
          if ! precedes "$last" "$CI_COMMIT_SHA"; then
            deepen=$(git rev-parse --is-shallow-repository | sed -n 's/true/--unshallow/p')
            git fetch -q --no-tags $deepen origin "$CI_COMMIT_SHA" "$last" || unsure "cannot fetch $last"
          fi
          if precedes "$last" "$CI_COMMIT_SHA"; then
            echo "The last deployment, $last, is part of this commit."
          elif precedes "$CI_COMMIT_SHA" "$last"; then
            refuse "a newer commit, $last, is already deployed"
          else
            tip=$(git ls-remote origin "refs/heads/$CI_COMMIT_REF_NAME") || unsure "cannot read the branch's tip"
            [ "${tip%%[!0-9a-f]*}" = "$CI_COMMIT_SHA" ] ||
              refuse "$last is deployed from another history, and this commit is not the branch's tip"
          fi
        fi
      fi

    - &check-out-old-commit |
      # Check out the commit that still has the stack
      git cat-file -e "$STACK_COMMIT^{commit}" 2>/dev/null || git fetch -q --no-tags --depth 1 origin "$STACK_COMMIT" ||
        fail "cannot fetch $STACK_COMMIT" "destroy the stack by hand, from a checkout that has it"
      git checkout -q --detach "$STACK_COMMIT"
      case ${GIT_SUBMODULE_STRATEGY-} in
        normal) git submodule update --init ;;
        recursive) git submodule update --init --recursive ;;
      esac

    - &enter-stack |
      # Enter the stack
      # With a filter, Terragrunt would run every stack that it matches.
      unset TG_FILTER
      # Without its experiment, Terragrunt 1.0 ignores such things as autoinclude blocks and says nothing.
      [ -z "${TGPIPE_EXPERIMENTS-}" ] || export TG_EXPERIMENT="${TG_EXPERIMENT:+$TG_EXPERIMENT,}$TGPIPE_EXPERIMENTS"
      if [ -n "$STACK_GENERATE" ]; then
        printf '%s\n' "$STACK_GENERATE" | while IFS= read -r directory; do
          [ -z "$directory" ] || (cd "$CI_PROJECT_DIR/$directory" && terragrunt stack generate </dev/null) || exit 1
        done
      fi
      cd "$CI_PROJECT_DIR/$STACK_PATH"

    - &define-plan |
      # Define plan and show
      plan() {
        # A preview takes no state lock: its author may not be allowed to, and a newer commit may cancel it.
        [ "$TGPIPE_MODE" != plan ] || set -- -lock=false "$@"
        terragrunt plan -input=false -out="$work/plan" "$@" || exit 1
        [ -s "$work/plan" ] ||
          fail "Terragrunt wrote no plan" "if its exclude or skip leaves this stack out, add it to exclude in .tgpipe.yml"
      }
      show() {
        terragrunt show -json "$work/plan" >"$work/plan.json" 2>"$work/show.log" && return
        # Terragrunt refuses when mock outputs are in use and not allowed for show. Its working copy does not.
        tool=${TG_TF_PATH:-${TERRAGRUNT_TFPATH:-$(command -v tofu || echo terraform)}}
        copy=$({ find ./.terragrunt-cache ./.terraform -name .terraform -prune 2>/dev/null || true; } | sed -n 1p)
        "$tool" -chdir="$(dirname "$copy")" show -json "$work/plan" >"$work/plan.json" && return
        cat "$work/show.log" >&2
        fail "cannot show the plan as JSON" 'add "show" to mock_outputs_allowed_terraform_commands'
      }

    - &save-plan |
      # Keep the plan for the job that applies it
      if [ "$TGPIPE_MODE" = apply ]; then
        mkdir -p "$saved"
        mv "$work/plan" "$saved/plan"
        [ ! -f .terraform.lock.hcl ] || cp .terraform.lock.hcl "$saved/lock.hcl"
      fi
      rm -rf "$work"

    - &define-apply |
      # Define apply
      apply() {
        # tee outlives a cancellation, so that the apply can still write its state.
        { terragrunt apply -input=false "$1" 2>&1 && : >"$work/passed"; } | (trap '' INT TERM && tee "$work/apply.log")
        [ -f "$work/passed" ] || exit 1
        grep -q 'complete! Resources:' "$work/apply.log" ||
          fail "Terragrunt applied nothing" "if its exclude or skip leaves this stack out, add it to exclude in .tgpipe.yml"
        rm "$work/apply.log"
      }

    - &apply-saved-plan |
      # Apply the saved plan
      [ -s "$saved/plan" ] || fail "there is no saved plan for this stack" "it may have expired: run the plan job again"
      [ ! -f "$saved/lock.hcl" ] || cp "$saved/lock.hcl" .terraform.lock.hcl
      apply "$saved/plan"

.terragrunt-job:
  variables:
    TG_NON_INTERACTIVE: "true"
    TERRAGRUNT_NON_INTERACTIVE: "true"
    TF_IN_AUTOMATION: "true"

.terragrunt-plan:
  extends: .terragrunt-job
  script:
    - *start
    - *enter-stack
    - *define-plan
    - |
      # Plan
      [ "$TGPIPE_REVIEW" != true ] || command -v tgpipe >/dev/null ||
        fail "the review setting needs tgpipe in this job" "set pipeline.job.image in .tgpipe.yml to an image that has it"
      plan
      if [ "$TGPIPE_REVIEW" = true ]; then
        show
        tgpipe review "$work/plan.json" --project "$CI_PROJECT_DIR/$TGPIPE_PROJECT" \
          --report "$CI_PROJECT_DIR/.tgpipe/review.json"
      fi
    - *save-plan
  # A plan can hold secrets, and has to outlast the wait for its approval.
  artifacts: &plan-artifacts
    paths: [.tgpipe/plans/]
    access: developer
    expire_in: 30 days

# Extended beside .terragrunt-plan when `review` is set. A refused plan is never saved, only its counts.
.terragrunt-review:
  artifacts:
    when: always
    reports:
      terraform: .tgpipe/review.json

.terragrunt-apply:
  extends: .terragrunt-job
  interruptible: false
  script:
    - *start
    - *refuse-outdated
    - *enter-stack
    - *define-apply
    - *apply-saved-plan

.terragrunt-plan-destroy:
  extends: .terragrunt-job
  script:
    - *start
    - *check-out-old-commit
    - *enter-stack
    - *define-plan
    - plan -destroy
    - *save-plan
  artifacts: *plan-artifacts

.terragrunt-destroy:
  extends: .terragrunt-job
  interruptible: false
  script:
    - *start
    - *refuse-outdated
    - *check-out-old-commit
    - *enter-stack
    - *define-apply
    - *apply-saved-plan

.terragrunt-drift:
  extends: .terragrunt-job
  script:
    - *start
    - *require-tgpipe
    - &define-drift |
      # Define drift
      drift() { tgpipe drift "$@" --stack="$STACK_PATH" --results "$CI_PROJECT_DIR/.tgpipe/drift"; }
    - |
      # Record an error, which stands unless the check below replaces it
      drift check
    - *enter-stack
    - *define-plan
    - plan
    - show
    - drift check "$work/plan.json" --project "$CI_PROJECT_DIR/$TGPIPE_PROJECT"
  artifacts: &drift-artifacts
    when: always
    paths: [.tgpipe/drift/]
    access: developer
    expire_in: 30 days

.terragrunt-remediate:
  extends: .terragrunt-job
  interruptible: false
  script:
    - *start
    - *require-tgpipe
    - *define-drift
    - |
      # Stop unless the check found drift
      drift pending && exit 0 || [ $? -eq 3 ] || exit 1
    - *enter-stack
    - *define-plan
    - plan
    - show
    - |
      # Stop unless the fresh plan may be applied
      auto=--auto
      [ "$TGPIPE_REMEDIATE" != manual ] || auto=
      drift gate "$work/plan.json" --project "$CI_PROJECT_DIR/$TGPIPE_PROJECT" $auto ||
        { [ $? -eq 4 ] && exit 0 || exit 1; }
    - *refuse-outdated
    - *define-apply
    - apply "$work/plan"
    - drift remediated
  artifacts: *drift-artifacts

.terragrunt-drift-report:
  script:
    - |
      # Look for tgpipe
      command -v tgpipe >/dev/null ||
        { echo "error: this job needs tgpipe: set pipeline.job.image in .tgpipe.yml to an image that has it" >&2; exit 1; }
    - cd "$CI_PROJECT_DIR"
    - tgpipe drift report --results .tgpipe/drift --expected "$TGPIPE_DRIFT_EXPECTED" --output drift-report.md
  artifacts:
    when: always
    paths: [drift-report.md]
    access: developer
    expire_in: 30 days
