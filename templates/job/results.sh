# shellcheck shell=bash

# Prints "SIZE TIME MODE PATH" and a NUL for each file below the current folder that a glob covers.
list_matches() (
  local glob match matches=() first IFS=
  shopt -s nullglob dotglob globstar
  for glob; do
    [[ $glob != *[*?[]* || ! -e $glob ]] || matches+=("./$glob")
    for match in ./$glob; do
      [[ ! -e $match ]] || matches+=("$match")
    done
  done
  for ((first = 0; first < ${#matches[@]}; first += 500)); do
    find -L "${matches[@]:first:500}" -name .git -prune -o -type f -printf '%s %T@ %m %p\0' 2>/dev/null
  done
  true
)

# list_written BEFORE GLOB...: sets $written and $written_bytes to what has changed since the listing BEFORE.
list_written() {
  local entry
  local -A seen=()
  written=() written_bytes=0
  (($# > 1)) || return 0
  while IFS= read -r -d '' entry; do seen[$entry]=1; done <"$1"
  while IFS= read -r -d '' entry; do
    [[ -z ${seen[$entry]-} && $entry != */.git/* ]] || continue
    seen[$entry]=1
    written+=("$entry")
    ((written_bytes += ${entry%% *}, 1))
  done < <(list_matches "${@:2}")
}
