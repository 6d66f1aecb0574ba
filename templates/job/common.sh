# shellcheck shell=bash
# What both a job's wrapper and the shell on the login node use.

# remove_trees ARGUMENT...: as rm -rf, but also where folders are read-only, as in Go's module cache.
remove_trees() {
  local path
  rm -rf "$@" 2>/dev/null && return
  for path; do
    [[ ! -d $path || -L $path ]] || chmod -R u+rwx -- "$path"
  done
  rm -rf "$@"
}
