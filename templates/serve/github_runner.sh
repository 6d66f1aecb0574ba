#!/bin/bash
# Runs GitHub's runner for one job, and fails unless it has taken one. Usage: github_runner.sh IDLE_SECONDS
# The working folder has the runner as runner-archive or runner-files.

idle_limit=$1 here=$PWD

give_up() {
  echo "$1" >&2
  exit 1
}

# The runner writes its credentials and its work beside its own programs, so each job needs a copy of those.
copy_runner() {
  local path
  [[ ! -e runner-archive ]] || { tar -xf runner-archive -C runner && rm runner-archive && return; } || return
  for path in runner-files/{*,.env}; do
    case ${path##*/} in
      _work | _diag | *.tar.gz) ;;
      externals) ln -s "$here/$path" runner/ ;;
      bin) cp -RLl "$path" runner/ 2>/dev/null || { rm -rf runner/bin && cp -RL "$path" runner/; } ;;
      *) [[ ! -e $path ]] || cp -RL "$path" runner/ ;;
    esac || return
  done
}

has_taken_job() {
  grep -q 'Running job: ' "$here/runner.log" || compgen -G "$here/runner/_diag/Worker_*" >/dev/null
}

stop_when_idle() {
  local waited
  for ((waited = 0; waited < idle_limit; ++waited)); do
    sleep 1
    ! has_taken_job || return 0
  done
  : >"$here/idle"
  kill -TERM "$(<"$here/pid")" && sleep 10 && kill -KILL "$(<"$here/pid")"
}

trap 'rm -rf "$here/runner"' EXIT
{ mkdir runner && : >runner.log && copy_runner; } || give_up "GitHub's runner cannot be copied on $HOSTNAME"
[[ -x runner/run.sh ]] ||
  give_up "GitHub's runner has no run.sh in $(readlink runner-files || echo its archive), as $HOSTNAME sees it"

stop_when_idle >/dev/null 2>&1 &
watchdog=$!
# In the foreground, since a background process ignores the SIGINT with which run.sh stops the runner.
(echo "$BASHPID" >pid && cd runner && RUNNER_MANUALLY_TRAP_SIG=1 exec ./run.sh) >>runner.log 2>&1 </dev/null
kill "$watchdog" 2>/dev/null
cat runner.log
! has_taken_job || exit 0
[[ ! -e idle ]] || give_up "GitHub gave the runner no job within $idle_limit s"
give_up "the runner ended without a job: $(grep . runner.log | grep -v '^Exiting runner\|^Runner listener exit' | tail -n 1)"
