#!/bin/bash
# Gives the namespaces their own accounts and host name, then gives up every privilege.
set -eu
folder=$1
declare uid gid
# shellcheck source=/dev/null
. "$folder/settings.sh"

for name in passwd group hosts profile; do
  if [[ -e /etc/$name ]]; then mount --bind "$folder/etc/$name" "/etc/$name"; fi
done
# The name service cache would answer from the machine's own files.
if [[ -d /run/nscd ]]; then mount -t tmpfs none /run/nscd; fi
hostname sandbox

drop=(--inh-caps=-all --ambient-caps=-all)
if ((EUID == 0)); then drop+=(--reuid "$uid" --regid "$gid" --clear-groups); fi
exec setpriv "${drop[@]}" env -i bash "$folder/supervise.sh" "$folder"
