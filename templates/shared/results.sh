# shellcheck shell=bash

# Prints "SIZE TIME MODE PATH" and a NUL for each file below the current folder that a glob covers, and for each
# folder that cannot be read, since results may be in it.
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
    find -L "${matches[@]:first:500}" -name .git -prune -o \( -type f -o -type d ! \( -readable -executable \) -prune \) \
      -printf '%s %T@ %m %p\0' 2>/dev/null
  done
  true
)

# list_written JOB_FOLDER GLOB...: sets $written and $written_bytes to what the job has written. That includes its
# copies of the log, but the link to the log only where a glob asks for it by name.
list_written() {
  local entry file globs=("${@:2}") link='/slurm-([0-9]+)(_[0-9]+)?\.out$'
  local -A seen=()
  written=() written_bytes=0
  for file in "$1"/copies.*; do
    [[ ! -e $file ]] || while IFS= read -r -d '' entry; do
      entry=${entry//\[/[[]} entry=${entry//\*/[*]}
      globs+=("${entry//\?/[?]}")
    done <"$file"
  done
  ((${#globs[@]} > 0)) || return 0
  while IFS= read -r -d '' entry; do seen[$entry]=1; done <"$1/before"
  while IFS= read -r -d '' entry; do
    [[ -z ${seen[$entry]-} && $entry != */.git/* ]] || continue
    [[ $entry != *.out || ! $entry =~ $link || ! -e $1/link.${BASH_REMATCH[1]} || ${*:2} == *slurm-* ]] || continue
    seen[$entry]=1
    written+=("$entry")
    ((written_bytes += ${entry%% *}, 1))
  done < <(list_matches "${globs[@]}")
}
