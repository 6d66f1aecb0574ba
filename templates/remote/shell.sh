# shellcheck shell=bash
# The other end of RemoteShell. A request is "KIND CODE_SIZE INPUT_SIZE\n", the code and the input. A reply is
# the code's output, cut by lines that start with a nonce which nothing else knows.

# Starts a labelled part of the reply.
part() {
  printf '\n%s part %s\n' "$nonce" "$1"
}

# Sleeps without starting a process.
nap() {
  read -r -t "$1" -u 7 _ || true
}

# Whether the bridge has sent another request, or gone.
request_is_waiting() {
  read -r -t 0 -u 9
}

# Stores the request's input as a file, whole or not at all.
receive() {
  local temporary=$1.part.$BASHPID$RANDOM
  if cat >"$temporary" && (($(wc -c <"$temporary") == input_size)); then
    mv -f "$temporary" "$1"
  else
    rm -f "$temporary"
    return 1
  fi
}

# Runs a command that outlives the connection.
detach() {
  local fd
  (
    trap '' HUP PIPE
    # Bash keeps copies of the request's pipes from 10 on, and the reply would wait for them to close.
    for fd in "/proc/$BASHPID/fd/"??; do eval "exec ${fd##*/}>&-"; done
    set -m
    "$@" &
  ) </dev/null >/dev/null 2>&1 8>&- 9<&-
}

run_request() {
  if ((input_size == 0)); then
    eval "$code" </dev/null
    return
  fi
  # Input that the code leaves unread would be taken for the next request.
  dd bs=256K count="$input_size" iflag=count_bytes,fullblock 2>/dev/null | {
    (eval "$code")
    status=$?
    cat >/dev/null
    exit "$status"
  }
}

serve() {
  nonce=$1
  local kind code_size code errors status ticker
  exec 7<> <(:) 8>&1 9<&0
  # shellcheck disable=SC2034
  login_umask=$(umask)
  umask 077
  # Ticks on stderr tell a slow command from a dead link.
  while nap "$2" && kill -0 $$ && printf . >&2; do :; done </dev/null >/dev/null 8>&- 9<&- &
  ticker=$!
  printf '\n%s hello\n' "$nonce"
  while read -r kind code_size input_size && IFS= read -r -N "$code_size" code; do
    errors=
    if [[ $kind == D ]]; then
      eval "$code" </dev/null >/dev/null 2>&1
    else
      errors=$(run_request 2>&1 >&8)
    fi
    status=$?
    printf '\n%s error\n%s\n%s end %s\n' "$nonce" "$errors" "$nonce" "$status"
  done
  kill "$ticker"
}
