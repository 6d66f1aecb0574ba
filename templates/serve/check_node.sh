#!/bin/bash
# Usage: check_node.sh URL [PROGRAM]. Exits 1 if the service is out of reach, and 2 if the program is missing.

program=$2
[[ $program == /* || $program != */* ]] || program=$HOME/${program#\~/}
if [[ -n $program ]] && ! command -v -- "$program" >/dev/null; then
  echo "cannot run $program"
  exit 2
fi

# Unlike bash, curl uses a proxy as the runner would.
if command -v curl >/dev/null; then
  problem=$(curl --silent --show-error --max-time 20 --output /dev/null "$1" 2>&1) && exit
else
  address=${1#*://} port=443
  address=${address%%/*}
  [[ $1 != http:* ]] || port=80
  [[ $address != *:* ]] || port=${address##*:}
  # shellcheck disable=SC2016
  problem=$(timeout 20 bash -c ': <>"/dev/tcp/$0/$1"' "${address%:*}" "$port" 2>&1) && exit
fi
echo "cannot reach $1: ${problem:-no answer}"
exit 1
