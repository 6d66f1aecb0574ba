#!/bin/sh
# Runs the script that GitLab Runner has written, from the file $1. The file holds tokens, so it goes at once.
# This may run in a container that has no bash.

exec <"$1" || exit
rm -f "$1"
number=0
while printenv "SB_MASKED_$number" >/dev/null; do
  unset "SB_MASKED_$number"
  number=$((number + 1))
done
if command -v bash >/dev/null; then exec bash; else exec sh; fi
