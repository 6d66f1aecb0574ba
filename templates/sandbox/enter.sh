#!/bin/bash
# Gives the namespaces their own accounts and host name, then gives up every privilege.
set -eu
folder=$1
declare uid gid
# shellcheck source=/dev/null
. "$folder/settings.sh"

# A whole copy of /etc: a mount over one file goes away when the machine replaces that file, as useradd does.
copy=$folder/etc-copy
mkdir "$copy"
mount -t tmpfs -o mode=755 none "$copy"
cp -RP --preserve=mode /etc/. "$copy" 2>/dev/null || true
cp --remove-destination "$folder"/etc/* "$copy"
chmod 644 "$copy"/{passwd,group,hosts,profile}
mount --bind "$copy" /etc
# The name service cache would answer from the machine's own files.
if [[ -d /run/nscd ]]; then mount -t tmpfs none /run/nscd; fi
hostname sandbox

drop=(--inh-caps=-all --ambient-caps=-all)
if ((EUID == 0)); then drop+=(--reuid "$uid" --regid "$gid" --clear-groups); fi
exec setpriv "${drop[@]}" env -i bash "$folder/supervise.sh" "$folder"
