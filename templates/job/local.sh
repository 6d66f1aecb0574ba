# shellcheck shell=bash
# Runs a command on the bridge's own machine, as the leader of a new session. A number of seconds on stdin
# cancels it with that much grace; so does the end of stdin, which is how a dead bridge shows.

end_session() {
  local file fields
  for file in /proc/[0-9]*/stat; do
    read -r fields <"$file" || continue
    read -r -a fields <<<"${fields##*) }"
    file=${file//[!0-9]/}
    [[ ${fields[3]} != "$$" || $file == "$$" || $file == "$BASHPID" ]] || kill -KILL "$file"
  done
} 2>/dev/null

exec 3<&0
"$@" </dev/null 3<&- 2>&1 &
job=$!
{
  read -r -u 3 grace
  kill -TERM "$job"
  sleep "${grace:-5}"
  end_session
} >/dev/null 2>&1 &
disown
wait "$job" 2>/dev/null
status=$?
end_session
exit "$status"
