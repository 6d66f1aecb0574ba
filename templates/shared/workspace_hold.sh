# shellcheck shell=bash
# A workspace's folder is held by the one file in its `held`, whose name is "RUN JOB_FOLDER BATCH". rename(2)
# replaces only an empty folder, and that is atomic on network file systems too.

# take_hold FOLDER NAME
take_hold() {
  local new=$1/.new.$BASHPID$RANDOM
  mkdir "$new" && : >"$new/$2" && mv -T "$new" "$1/held" && return
  rm -rf "$new"
  return 1
} 2>/dev/null

# Prints the name of whoever holds the folder $1.
holder_of() {
  ls "$1/held" 2>/dev/null
}
