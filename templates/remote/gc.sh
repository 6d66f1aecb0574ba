# shellcheck shell=bash
# Frees space in the root. Only what has the names and the marks that the bridge gives is ever removed, so a
# root that is shared with other files is safe.

# A link on the way could lead out of the root.
is_own_path() {
  [[ -e $1 && $(realpath -- "$1") == "$PWD/$1" ]]
}

# discard KIND AGE PATH
discard() {
  local size gone=${3%/*}/.gone.$BASHPID$RANDOM
  is_own_path "$3" || return 0
  read -r size _ < <(du -skx -- "$3" 2>/dev/null)
  # The rename makes it vanish whole for whoever else looks.
  if [[ -z $dry_run ]] && ! { mv -T -- "$3" "$gone" && remove_trees --one-file-system -- "$gone" 2>/dev/null; }; then
    echo "failed $1 0 $2 $3"
  else
    echo "removed $1 $((${size:-0} * 1024)) $2 $3"
  fi
}

# Whether a job of the run in $1, or one that it has submitted, is queued or may yet be.
is_live() {
  local queued
  [[ $queue != *"/$1/"* ]] || return 0
  if grep -qsvx -e - "$1/clusters"; then
    queued=$(in_run "${1##*/}" for_each_cluster live_jobs) && [[ -z $queued ]] || return 0
  fi
  [[ ! -e $1/record.json ]] && ((now - $(stat -c %Y "$1/lease") < 120)) || return 1
  # It was watched a moment ago. Only of a single job can the files tell that no other will follow.
  grep -qs '^all ' "$1/cancelled" && return 1
  [[ ! -d $1/batches/1 ]] || ! grep -q '"kind": "submit"' "$1/run.json" ||
    grep -L '^@ exited' "$1"/batches/*/events.* | grep -q .
}

has_unfetched_results() {
  local batch index key count
  for batch in "$1"/batches/*; do
    grep -qs '^ *SB_\(results\|output\|error\)=' "$batch/batch.sh" || continue
    while read -r index key _; do
      [[ ! -e $1/jobs/$key.fetched && -s $batch/events.$index ]] || continue
      # A job that was killed has not said what it left.
      read -r _ _ _ _ _ count _ < <(grep -a '^@ exited' "$batch/events.$index" | tail -n 1)
      [[ $count == 0 ]] || return 0
    done <"$batch/tasks"
  done
  return 1
}

collect_run() {
  local age path
  is_own_path "$1" && grep -qs '"creator"' "$1/run.json" || return 0
  age=$((now - $(find "$1"/{run.json,lease,record.json,batches} -type f -printf '%Ts\n' 2>/dev/null | sort -n | tail -n 1)))
  if ! grep -qE '"format_version": 1,?$' "$1/run.json"; then
    echo "newer run 0 $age $1" && return
  elif is_live "$1"; then
    echo "live run 0 $age $1" && return
  fi
  local secrets=("$1"/batches/*/secrets.*)
  # A pipeline whose bridge was killed leaves its keys, and the variables that it kept between allocations.
  ! grep -q '"kind": "ci"' "$1/run.json" || secrets+=("$1"/{workspaces/*,jobs/*/work}/private)
  for path in "${secrets[@]}"; do discard secrets "$age" "$path"; done
  if [[ -z $force ]] && has_unfetched_results "$1"; then
    echo "unfetched run 0 $age $1"
  elif ((age >= oldest)); then
    [[ -n $dry_run ]] || enter_in_ledger "${1##*/}" 2>/dev/null
    discard run "$age" "$1"
    [[ -n $dry_run ]] || ! is_own_path "leases/${1##*/}" || rm -f "leases/${1##*/}"
  else
    echo "recent run 0 $age $1"
    ((age < 3 * 86400)) || for path in "$1"/jobs/*/work "$1"/workspaces "$1"/packs/*; do discard files "$age" "$path"; done
  fi
}

# collect_unused KIND SECONDS PATTERN PATH...: those whose path fits the pattern, by their last use.
collect_unused() {
  local path changed
  for path in "${@:4}"; do
    [[ $path =~ $3 ]] || continue
    changed=$(stat -c %Y -- "$path" 2>/dev/null) || continue
    ((now - changed < $2)) || discard "$1" $((now - changed)) "$path"
  done
}

# One of a workspace's folders. It is held first, so that no job takes it meanwhile.
collect_workspace() {
  local age holder run
  [[ $1 =~ $project ]] && is_own_path "$1" || return 0
  age=$((now - $(stat -c %Y -- "$1"))) holder=$(holder_of "$1") run=runs/${holder%% *}
  ((age >= oldest)) || return 0
  if [[ -n $holder && -d $run ]]; then
    ! is_live "$run" && { [[ -n $force ]] || ! has_unfetched_results "$run"; } || return 0
  fi
  [[ -n $dry_run ]] || { [[ -n $holder ]] && mv "$1/held/$holder" "$1/held/gc"; } 2>/dev/null ||
    take_hold "$1" gc || [[ $(holder_of "$1") =~ ^(gc)?$ ]] || return 0
  discard workspace "$age" "$1"
}

# collect_garbage SECONDS FORCE DRY_RUN: prints "FATE KIND BYTES AGE PATH" for each run and each removal.
collect_garbage() {
  local oldest=$1 force=$2 dry_run=$3 now queue path on=() project='^projects/[0-9a-f]{16}/'
  [[ -d $root ]] || return 0
  cd -P "$root" || return
  shopt -s nullglob
  # A full disk is when this is needed most.
  now=$(server_time 2>/dev/null) || printf -v now '%(%s)T' -1
  queue=$(list_live_jobs --Format=WorkDir:) || return
  for path in runs/*; do collect_run "$path"; done
  collect_unused staging "$oldest" '^packs/[0-9a-f]{12,}([.a-z]*)$' packs/*
  collect_unused cache "$oldest" "$project" projects/*/caches/*
  for path in projects/*/workspaces/*/[0-9]*; do collect_workspace "$path"; done
  # A running job may have its image open.
  [[ $queue == */runs/*/* ]] || collect_unused image "$oldest" '^images/[0-9a-f]{32}-' images/*
  collect_unused leftover 86400 '/\.(new|gone)\.' runs/.new.* {runs,packs,images,projects/*/caches}/.gone.* \
    projects/*/workspaces/{,*/}.gone.*
  collect_unused note $((oldest > 86400 ? oldest : 86400)) "^bad-nodes/|$project" bad-nodes/* projects/*/{stages,bad-nodes}/*
}

# collect_daily SECONDS: what keeps routine use from filling a quota.
collect_daily() {
  local stamp=$root/collected
  [[ -e $stamp ]] || { echo >"$stamp" && return; }
  (($(server_time) - $(stat -c %Y "$stamp") > 86400)) && echo >"$stamp" && collect_garbage "$1" '' '' >>"$stamp"
}
