# shellcheck shell=bash disable=SC2154
# Concurrency groups. Whoever wants a turn takes the next number in the group's folder, by a rename, and renews
# its ticket while it lives. Only the file server's clock is read. A ticket holds a file OWNER with its mark, .run
# with its run's id, and .released once another member has found it abandoned.

# show_presence FOLDER RUN: renews a file for as long as this login lasts, however busy the bridge is.
show_presence() {
  mkdir -p "$root/$1/.present" && echo >"$root/$1/.present/$2" || return
  find "$root/$1/.present" -type f -mtime +7 -delete 2>/dev/null
  detach renew_presence "$root/$1/.present/$2"
}

renew_presence() {
  local tick=0 fd
  # Bash has kept copies of the request's pipes, and the reply would wait for them to close.
  for fd in "/proc/$BASHPID/fd/"??; do eval "exec ${fd##*/}>&-"; done
  while nap 0.2 && kill -0 $$; do ((++tick % 5)) || echo 1<>"$1"; done
}

# take_ticket OWNER MARK RUN: a repeated request finds the earlier ticket.
take_ticket() {
  local number=0
  for ticket in [0-9]*; do
    [[ ! -e $ticket/$1 ]] || return 0
    [[ ! -d $ticket ]] || number=$((10#$ticket))
  done
  mkdir -p "new.$1" && echo "$2" >"new.$1/$1" && echo "$3" >"new.$1/.run" || return
  for _ in {1..1000}; do
    printf -v ticket %09d $((++number))
    ! mv -T "new.$1" "$ticket" 2>/dev/null || return 0
  done
  return 1
}

# silence_of TICKET: seconds since the login of its bridge was seen, or "-" for a ticket of release 0.1.0.
silence_of() {
  local id seen
  { read -r id <"$1/.run"; } 2>/dev/null || { echo - && return; }
  seen=$(stat -c %Y - <"../.present/$id") 2>/dev/null || seen=0
  echo $((now - seen))
}

# renew_ticket GROUP OWNER MARK RUN: prints "NUMBER AGE OWNER MARK SILENCE" for every ticket. Marks are of one length.
renew_ticket() (
  local ticket file mark time now silence
  local -A marks=()
  mkdir -p "$root/$1" && cd "$root/$1" && take_ticket "$2" "$3" "$4" || exit
  echo "$3" 1<>"$ticket/$2" && now=$(stat -c %Y "$ticket/$2") || exit
  # Opening a file refreshes its cached time.
  for file in [0-9]*/*; do read -r mark <"$file" && marks[$file]=$mark; done 2>/dev/null
  stat -c '%Y %n' -- "${!marks[@]}" 2>/dev/null | sort -k 2 | while read -r time file; do
    mark=${marks[$file]} silence=0
    [[ ! -e ${file%/*}/.released ]] || mark="${mark% *} done"
    [[ $mark == *done ]] || ((now - time < 4)) || silence=$(silence_of "${file%/*}")
    echo "$((10#${file%/*})) $((now - time)) ${file#*/} $mark $silence"
    # The last ticket always stays, so that numbers only rise.
    if [[ ${file%/*} < $ticket && ($mark == *done || $silence == -) ]] && ((now - time > 3600)); then
      rm -rf "${file%/*}"
    fi
  done
)

has_no_live_jobs() {
  local jobs
  jobs=$(for_each_cluster live_jobs) && [[ ! $jobs ]]
}

has_lease_run_out() {
  local lease renewed
  read -r lease <"$root/leases/${run##*/}" && renewed=$(stat -c %Y - <"$run/lease") &&
    (($(server_time) - renewed > lease))
} 2>/dev/null

# release_ticket GROUP NUMBER IS_GONE HAS_SLURM: succeeds if the ticket's bridge is gone, or has let its lease run
# out, and its jobs have ended. The run is cancelled first, so that it starts nothing if its bridge comes back.
release_ticket() (
  local ticket id run
  printf -v ticket %s/%09d "$root/$1" "$2"
  read -r id <"$ticket/.run" || exit
  run=$root/runs/$id
  if grep -qs '^all ' "$run/cancelled"; then
    in_run "$id" cancel_jobs
  elif has_lease_run_out; then
    in_run "$id" cancel_jobs all lease_expired
  elif [[ ! $3 ]] || { [[ $4 ]] && ! has_no_live_jobs; }; then
    exit 1
  elif [[ -d $run ]]; then
    in_run "$id" cancel_jobs all superseded
  fi
  { [[ ! $4 ]] || has_no_live_jobs; } && : >"$ticket/.released"
)

# tidy_pipeline RUN: the runner has the artifacts by now, and a job that was killed may have left an SSH key.
tidy_pipeline() (
  cd "$root/runs/$1" 2>/dev/null || exit 0
  rm -rf mail workspaces/*/private jobs/*/work/private
)
