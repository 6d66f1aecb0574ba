# shellcheck shell=bash disable=SC2154,SC2034,SC2030,SC2031

# The status that tells the bridge, through Slurm, that not even an event could be written.
SB_cannot_write=122
SB_signals=(TERM INT HUP QUIT USR1 USR2 ALRM URG XCPU)

event() {
  [[ -z $SB_batch || $SB_mode == prepar* ]] || printf '@ %s\n' "$*" >>"$SB_batch/events.$SB_index"
}

nap() {
  read -r -t "$1" -u 7 _ || true
}

# Seconds since a file changed, by the file server's own clock. Opening it refreshes cached attributes.
age_of() {
  local times
  mapfile -t times < <(stat -c %Y - "$SB_batch/events.$SB_index" <"$1")
  echo $((times[1] - times[0]))
}

is_cancelled() {
  local target
  while read -r target _; do
    [[ $target != all && $target != "$SB_key" ]] || return 0
  done <"$SB_run/cancelled"
  return 1
}

# finish STATUS [RESULT_COUNT RESULT_BYTES]
finish() {
  local now
  printf -v now '%(%s)T' -1
  event exited "$1" "$now" "$(wc -c <"$SB_log")" "${2:-0}" "${3:-0}" || exit "$SB_cannot_write"
  # An array's last task removes its secrets; a job that may be requeued needs them again.
  if [[ -n $SB_has_secrets && -z $SB_signalled ]]; then
    # shellcheck disable=SC2143
    [[ -n $SB_is_array && -n $(grep -L '^@ exited' "$SB_batch"/events.*) ]] || rm -f "$SB_secrets"
  fi
  exit "$1"
}

abandon() {
  event fault "$@"
  finish 125
}

end_job() {
  event fault "$1"
  timeout 10 scancel "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}" && nap 5
  kill -TERM $$
  nap 10
  kill -USR2 $$
}

# Shows that the job lives, and ends it once it is cancelled or no bridge has renewed the lease.
keep_watch() {
  local tick counter seen='' renewed=$SECONDS
  trap '' INT HUP USR1 USR2
  for ((tick = 1; ; ++tick)); do
    nap 2
    # Closing a file sends its cached bytes to a network file server.
    : >>"$SB_log"
    ((tick % 5)) || event beat
    ! is_cancelled || end_job cancelled
    { ((SB_lease > 0)) && read -r counter <"$SB_run/lease"; } || continue
    [[ $counter == "$seen" ]] || seen=$counter renewed=$SECONDS
    ((SECONDS - renewed <= SB_lease)) || end_job lease_expired
  done
}

# Slurm ends a job by signalling every process in it. If the watch lives on, the signal was for this shell alone.
pass_signal() {
  if [[ $1 == TERM ]]; then
    nap 0.1
    # Within a trap, a child that has died may not have been reaped yet.
    if ! kill -0 "$SB_watch" 2>/dev/null || [[ $(<"/proc/$SB_watch/stat") == *') Z '* ]]; then
      SB_signalled=1
      event signalled
      return
    fi
  fi
  [[ $1 != USR2 ]] || ! grep -q '^@ fault' "$SB_batch/events.$SB_index" || set -- KILL
  [[ -z $SB_payload ]] || kill "-$1" "$SB_payload" 2>/dev/null
}

# run_login_shell MODE: runs this script again, as the account's profile sets it up, and returns its status.
# A signal can make `wait` lose a status, so a keeper runs it in the foreground and reports through a pipe.
run_login_shell() {
  local keeper kind value end
  exec 6<> <(:)
  (
    trap : "${SB_signals[@]}"
    (
      trap - "${SB_signals[@]}"
      printf 'process %s whole\n' "$BASHPID" "$BASHPID" >&6
      PATH=$SB_path
      exec 6>&- 7<&- 5< <(printf %s "$SB_secret_code")
      exec "$BASH" -l "$0" "$SB_batch" "$1" "$SB_index"
    )
    printf 'status %s whole\n' "$?" "$?" >&6
  ) >/dev/null 2>&1 &
  keeper=$!
  while read -r -t 1 -u 6 kind value end || kill -0 "$keeper" 2>/dev/null || read -r -t 0.1 -u 6 kind value end ||
    read -r -t 0 -u 6; do
    # A timeout can cut a line in two, so each is sent twice.
    [[ $end == whole ]] || continue
    [[ $kind != process ]] || SB_payload=$value
    [[ $kind != status ]] || return "$value"
  done
  return 137
}

# Of two jobs that were submitted for one task, the second leaves here.
claim_task() {
  local winner now
  if ! ln -s "$SLURM_JOB_ID" "$SB_batch/claim.$SB_index" 2>/dev/null; then
    winner=$(readlink "$SB_batch/claim.$SB_index") || exit "$SB_cannot_write"
    [[ $winner == "$SLURM_JOB_ID" ]] || exit 0
  fi
  printf -v now '%(%s)T' -1
  event started "$SLURM_JOB_ID" "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}" "$now" "$SLURM_JOB_NODELIST" ||
    exit "$SB_cannot_write"
}

check_still_wanted() {
  ! is_cancelled || abandon cancelled
  ((SB_lease == 0)) || (($(age_of "$SB_run/lease") <= SB_lease)) || abandon lease_expired
  if [[ -n $SB_queue_timeout && -z $SB_is_array && ${SLURM_RESTART_COUNT:-0} == 0 ]]; then
    (($(age_of "$SB_batch/submission") <= SB_queue_timeout)) || abandon queue_timeout
  fi
}

supervise() {
  local signal status problem
  claim_task
  keep_watch &
  SB_watch=$!
  for signal in "${SB_signals[@]}"; do
    # shellcheck disable=SC2064
    trap "pass_signal $signal" "$signal"
  done
  trap 'kill -KILL "$SB_watch" 2>/dev/null' EXIT
  disown "$SB_watch"
  check_still_wanted
  load_secrets || abandon secrets_missing
  [[ -z $SB_has_secrets || -n $SB_is_array$SB_may_requeue ]] || rm -f "$SB_secrets"
  if [[ -s $SB_job/ready ]]; then
    read -r SB_architecture <"$SB_job/ready"
  else
    problem=$({ fill_folder && mark_ready; } 2>&1) || abandon storage "${problem%%$'\n'*}"
  fi
  open_log || abandon storage "the log cannot be opened"
  [[ -z $SB_signalled ]] || finish 143

  run_login_shell payload
  status=$?
  close_log

  # A step that is killed for memory leaves its only trace in the log.
  ! grep -aqE -m 1 "(oom.kill events?(\(s\))? in (StepId=|step )$SLURM_JOB_ID\.|(StepId=|Step )$SLURM_JOB_ID\.\w+ exceeded memory)" \
    "$SB_log" || event out_of_memory
  # Programs seldom check their writes, so the log and the results may be cut short.
  problem=$({ printf '%8192s' '' >"$SB_job/probe.$SB_index" && : >"$SB_job/probe.$SB_index"; } 2>&1) ||
    event fault storage "${problem##*: }"
  ((status != 0)) || [[ -n $SB_signalled ]] || save_caches
  cd "$SB_start" && list_written "$SB_job/before" "${SB_results[@]}"
  finish "$status" "${#written[@]}" "$written_bytes"
}

# On the login node, before submission.
prepare() {
  [[ ! -s $SB_job/ready ]] || return 0
  SB_architecture+=-login SB_output='' SB_error=''
  rm -rf "$SB_job"
  load_secrets && fill_folder || return
  if [[ -n $SB_prepare ]]; then
    open_log || return
    run_login_shell preparation
    local status=$?
    close_log
    ((status == 0)) || return "$status"
  fi
  mark_ready
}

main() {
  SB_batch=${1-} SB_mode=${2:-supervise} SB_index=${3:-${SLURM_ARRAY_TASK_ID:-0}}
  describe_job "$SB_index"
  if [[ -z $SB_batch ]]; then
    enter_environment
    launch
  fi
  SB_run=${SB_batch%/batches/*}
  SB_root=${SB_run%/runs/*} SB_job=$SB_run/jobs/$SB_key.$SB_attempt SB_log=$SB_batch/log.$SB_index
  SB_work=${SB_workspace:+$SB_run/workspaces/$SB_workspace}
  SB_work=${SB_work:-$SB_job/work}
  SB_start=$SB_work${SB_subfolder:+/$SB_subfolder} SB_secrets=$SB_batch/secrets.$SB_key SB_architecture=$HOSTTYPE
  [[ $SB_mode != payload && $SB_mode != preparation ]] || run_payload
  # The login node's PATH may hold programs for another architecture.
  SB_path=$PATH PATH=/usr/bin:/bin:$PATH
  exec 7<> <(:)
  if [[ $SB_mode == prepare ]]; then prepare; else supervise; fi
}
