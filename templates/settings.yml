# Settings for tgpipe. The defaults are safe, so this file needs only what is particular to this repository.
# Paths and globs are relative to this file, and `tgpipe schema` describes every key. Some that teams often set:
#
# pipeline:
#   approval: reviewed    # No click for a plan that is the same as the one in its merge request.
#   job:
#     image: registry.example.com/tools:1    # By default, jobs run in the parent pipeline's image.
# report:
#   values: true          # Show old and new values in the merge request's note.
# review:
#   allow_destroy: []     # Fail a plan that destroys or replaces a resource that is not listed.
