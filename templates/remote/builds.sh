# shellcheck shell=bash

# find_builds PROJECT ARCHIVE...: prints those that the project has, and marks them as used so that gc keeps them.
find_builds() {
  local archive
  mkdir -p "$root/projects/$1/caches" && cd "$root/projects/$1/caches" || return
  for archive in "${@:2}"; do
    [[ ! -s $archive ]] || { touch -c "$archive" && echo "$archive"; }
  done
  true
}
