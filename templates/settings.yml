# Settings for tgpipe. Paths and globs are relative to this file; `tgpipe schema` describes every key.
changes:
  # A stack runs if a change alters the `values` that Terraform gets. With `files`, any edit to what it reads runs it.
  compare: values

  # Spares the dependents that use no changed output. Safe if your stacks meet only through outputs,
  # and none looks up another's resources by name.
  # dependents: outputs

pipeline:
  # Each job runs `tgpipe job`. With `shell` the jobs need no tgpipe, and can do less.
  runner: tgpipe

  # Records one GitLab deployment per stack, so that an apply that was skipped comes back on the next push.
  environments: true

  # An apply needs a click if its plan `changes` anything. Or: a click for `each` apply, `once` for the run, or `none`.
  approval: changes

  # Every job needs tgpipe, Terragrunt, OpenTofu or Terraform, and git. Jobs run in the parent pipeline's image:
  # TGPIPE_IMAGE, or the component's input `image`. To use another, name it here.
  # job:
  #   image: registry.example.com/tools:1

# Fails a plan that destroys or replaces a resource that is not listed.
# review:
#   allow_destroy: []
