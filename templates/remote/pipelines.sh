# shellcheck shell=bash
# What a pipeline asks of the login node when it has ended.

# tidy_pipeline RUN: removes the artifacts, which the runner has by now, and any SSH key that a killed job has left.
tidy_pipeline() (
  cd "$root/runs/$1" 2>/dev/null || exit 0
  rm -rf mail workspaces/*/private jobs/*/work/private
)
