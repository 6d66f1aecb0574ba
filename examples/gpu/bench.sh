#!/bin/bash
# Stands for a GPU benchmark: it reports the device that Slurm gave it, and times a little work.
set -euo pipefail
backend=${1:-cuda}

echo "benchmarking $backend on $SLURMD_NODENAME, GPU $CUDA_VISIBLE_DEVICES"
start=$(date +%s%N)
head -c 20M /dev/zero | sha256sum >/dev/null
milliseconds=$((($(date +%s%N) - start) / 1000000))

printf '{"backend": "%s", "node": "%s", "gpu": "%s", "milliseconds": %d}\n' \
  "$backend" "$SLURMD_NODENAME" "$CUDA_VISIBLE_DEVICES" "$milliseconds" >"result-$backend.json"
