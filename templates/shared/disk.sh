# shellcheck shell=bash

# remove_trees ARGUMENT...: as rm -rf, but also where folders are read-only, as in Go's module cache.
remove_trees() {
  local path
  rm -rf "$@" 2>/dev/null && return
  for path; do
    [[ ! -d $path || -L $path ]] || chmod -R u+rwx -- "$path"
  done
  rm -rf "$@"
}

# write_checked FORMAT ARGUMENT...: as printf. On NFS a full disk shows only when the file is closed, and bash
# ignores an error there.
write_checked() {
  # shellcheck disable=SC2059
  printf "$@" | cat
}

# publish_folder TEMPORARY NAME: succeeds also where another has published first.
publish_folder() {
  mv -T "$1" "$2" 2>/dev/null || { remove_trees "$1" && [[ -d $2 ]]; }
}
