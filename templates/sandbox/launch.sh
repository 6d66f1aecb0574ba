#!/bin/bash
# Starts the sandbox in the background, in namespaces of its own. Slurm signals whole process trees: in there
# it cannot reach a stranger, and the end of the first process is the end of all.
set -eu
folder=$1
# shellcheck source=/dev/null
. "$folder/settings.sh"

# A pipe of the caller's that stayed open here would keep its reader waiting.
for path in /proc/self/fd/*; do
  fd=${path##*/}
  if ((fd > 2 && fd != 255)); then exec {fd}>&-; fi
done

namespaces=(--pid --fork --mount-proc --uts --kill-child)
as_user=(unshare --user --map-current-user --keep-caps "${namespaces[@]}")
if ((EUID == 0)); then
  enter=(unshare "${namespaces[@]}")
elif "${as_user[@]}" mount --bind "$folder/etc/passwd" /etc/passwd 2>/dev/null; then
  enter=("${as_user[@]}")
else
  enter=(sudo -n unshare "${namespaces[@]}")
fi
"${enter[@]}" true

umask 077
exec 9>"$folder/alive"
flock 9
umask 022
("${enter[@]}" bash "$folder/enter.sh" "$folder" 9>&- || true) </dev/null >"$folder/start.log" 2>&1 &
