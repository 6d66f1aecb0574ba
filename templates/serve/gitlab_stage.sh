# shellcheck shell=bash
# Runs one of GitLab Runner's scripts on the login node. All of this comes over stdin, so no token is on a
# command line.

# run_stage SETUP SCRIPT END_MARK: the script's output goes to stdout, and its exit code to stderr.
run_stage() {
  local stage guard status
  exec 3<&0
  set -m
  # shellcheck disable=SC2016
  bash -lc 'eval "$(cat <&4)" >&2 || exit; exec bash <&5 4<&- 5<&-' \
    4< <(printf %s "$1") 5< <(printf '%s\n' "$2") </dev/null 2>&1 3<&- &
  stage=$!
  set +m
  # Stdin ends when the bridge has gone, as after a cancel.
  { read -r -u 3 _ || kill -TERM -- "-$stage"; } >/dev/null 2>&1 &
  guard=$!
  wait "$stage"
  status=$?
  kill "$guard"
  echo "$3$status" >&2
  exit
}
