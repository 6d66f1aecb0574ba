# shellcheck shell=bash disable=SC2154
# The run folder, as docs/formats.md describes it. The bridge repeats a request whose reply it has lost, so
# each of these may run twice.

# in_run ID COMMAND...
in_run() {
  run=$root/runs/$1
  if ! cd "$run" 2>/dev/null; then
    echo "there is no run $1 in $root" >&2
    return 66
  fi
  "${@:2}"
}

# watching ID COMMAND...: the same, and renews the lease. Only a request from the runner does that.
watching() {
  [[ ! -d $root/runs/$1 ]] || printf '%05d%05d\n' "$RANDOM" "$RANDOM" 1<>"$root/runs/$1/lease"
  in_run "$@"
}

# publish_folder TEMPORARY NAME: succeeds also where another has published first.
publish_folder() {
  mv -T "$1" "$2" 2>/dev/null || { remove_trees "$1" && [[ -d $2 ]]; }
}

# open_run ID JSON LEASE_SECONDS KEEP_SECONDS
open_run() {
  local new=$root/runs/.new.$1.$BASHPID$RANDOM
  if [[ ! -d $root/runs/$1 ]]; then
    if ! { mkdir -p "$new"/{batches,packs,jobs} "$root/leases" && printf '%s\n' "$2" >"$new/run.json" &&
      echo 0 >"$new/lease" && : >"$new/cancelled" && : >"$new/clusters"; }; then
      rm -rf "$new"
      return 1
    fi
    publish_folder "$new" "$root/runs/$1" || return
    (($3 == 0)) || echo "$3" >"$root/leases/$1"
  fi
  detach reap_leases "$1"
  detach collect_daily "$4"
  printf %s "$(<"$root/runs/$1/run.json")"
}

# The file server's time: no two machines' clocks are compared.
server_time() {
  echo >"$root/clock" && stat -c %Y "$root/clock"
}

# load_run FIRST_BATCH: fails with 67 if a part of the run is missing.
load_run() {
  local batch=$1 now
  part run && cat run.json || return 67
  [[ ! -e record.json ]] || { part record && cat record.json; }
  # On a full disk the server's time cannot be had.
  now=$(server_time 2>/dev/null) || printf -v now '%(%s)T' -1
  part unwatched && echo $((now - $(stat -c %Y - <lease || echo 0)))
  part cancelled && cat cancelled
  for (( ; ; ++batch)); do
    [[ -d batches/$batch ]] || return 0
    part batch && cat "batches/$batch/batch.json" && part verdicts && cat "batches/$batch/verdicts" || return 67
    part age && echo $((now - $(stat -c %Y "batches/$batch/token")))
  done
}

# publish_batch NUMBER TOKEN PREVIOUS_TOKEN JSON SCRIPT TASKS PACKS [KEY SECRETS]...
# TASKS has a line "INDEX KEY HAS_MAILBOX" for each. Prints the token of whoever has that number.
publish_batch() {
  local batch=batches/$1 new=batches/.new.$BASHPID$RANDOM
  if (($1 > 1)) && [[ $(cat "batches/$(($1 - 1))/token" 2>/dev/null) != "$3" ]]; then
    return 0
  elif [[ ! -d $batch ]]; then
    if ! { mkdir "$new" && (cd "$new" && fill_batch "${@:2}"); }; then
      rm -rf "$new"
      return 1
    fi
    publish_folder "$new" "$batch" || return
  fi
  printf %s "$(<"$batch/token")"
}

# Network file systems cache a file's absence, so each is created before a job can.
fill_batch() {
  local index key has_mailbox pack
  for pack in $6; do
    [[ -e $run/packs/$pack ]] || ls "$run/packs/$pack" || return
  done
  echo "$1" >token && printf '%s\n' "$3" >batch.json && printf %s "$4" >batch.sh && printf %s "$5" >tasks &&
    : >submission && : >verdicts || return
  while read -r index key has_mailbox; do
    : >"events.$index" && : >"log.$index" || return
    [[ -z $has_mailbox ]] || { mkdir -p "$run/mail/$key" && : >>"$run/mail/$key/requests"; } || return
  done <tasks
  for ((index = 7; index < $#; index += 2)); do
    printf %s "${@:index+1:1}" >"secrets.${!index}" || return
  done
}

# store_verdicts BATCH LINES UNSTARTED_INDEXES ENDED_KEYS
store_verdicts() {
  local index key files=()
  cd "batches/$1" || return
  for key in $4; do files+=("secrets.$key"); done
  ((${#files[@]} == 0)) || rm -f "${files[@]}"
  # Claiming a task that never started keeps a straggler from starting it.
  for index in $3; do ln -s bridge "claim.$index" 2>/dev/null; done
  printf %s "$2" >>verdicts
}

# close_run JSON [FOLDER_TO_REMOVE]
close_run() {
  printf '%s\n' "$1" >"record.$BASHPID" && mv -f "record.$BASHPID" record.json
  [[ ! -e $root/leases/${run##*/} ]] || rm -f "$root/leases/${run##*/}"
  remove_later "${@:2}"
}

# remove_later PATH...: they vanish at once, and their space comes free in the background.
remove_later() {
  local path gone=()
  for path; do
    [[ ! -e $path ]] || { mv -T "$path" "$path.gone" && gone+=("$path.gone"); }
  done
  ((${#gone[@]} == 0)) || detach remove_trees "${gone[@]}"
}

# learn_bad_node FOLDER NODE REASON
learn_bad_node() {
  mkdir -p "$root/$1" && echo "$3" >"$root/$1/$2"
}

# bad_nodes FOLDER...: "TIME PATH" for each node learnt within a day.
bad_nodes() (
  local folder folders=() now
  cd "$root" 2>/dev/null || return 0
  for folder; do
    [[ ! -d $folder ]] || folders+=("$folder")
  done
  ((${#folders[@]} == 0)) || { now=$(server_time) && find "${folders[@]}" -type f -newermt "@$((now - 86400))" -printf '%Ts %p\n'; }
)

# describe_bad_nodes FOLDER...: the same, each followed by its reason.
describe_bad_nodes() {
  local time path
  bad_nodes "$@" | while read -r time path; do
    echo "$time $path $(<"$root/$path")"
  done
}

describe_all_bad_nodes() {
  cd "$root" 2>/dev/null || return 0
  describe_bad_nodes bad-nodes projects/*/bad-nodes
}

forget_bad_nodes() {
  cd "$root" && rm -f -- "$@"
}
