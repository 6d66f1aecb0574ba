# shellcheck shell=bash
# What a pipeline asks of the login node when it has ended.

# tidy_pipeline RUN MAIL: removes any SSH key that a killed job has left, and the folder MAIL with the artifacts.
tidy_pipeline() (
  cd "$root/runs/$1" 2>/dev/null || exit 0
  rm -rf ${2:+"$2"} workspaces/*/private jobs/*/work/private
)
