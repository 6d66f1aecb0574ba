#!/bin/bash
# Runs Buildkite's agent for one job. Usage: buildkite_agent.sh PROGRAM JOB QUEUE
# Without a PROGRAM, the agent has been sent into the working folder.

agent=${1:-$PWD/bin/buildkite-agent}
[[ -n $1 ]] || chmod u+x "$agent"
[[ $agent == /* || $agent != */* ]] || agent=$HOME/${agent#\~/}
if ! command -v -- "$agent" >/dev/null; then
  echo "Buildkite's agent is not at $agent, as $HOSTNAME sees it" >&2
  exit 1
fi
exec "$agent" start --acquire-job "$2" --tags "queue=$3" --name "slurm-$SLURM_JOB_ID" \
  --build-path "$PWD/builds" --plugins-path "$PWD/plugins"
