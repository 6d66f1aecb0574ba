#!/bin/bash
# Stands for a GPU benchmark: it reports the device that Slurm gave it, and times a little work.
# Usage: bench.sh [BACKEND [RESULT_FILE]]
set -euo pipefail
backend=${1:-cuda}

echo "benchmarking $backend on $SLURMD_NODENAME, GPU $CUDA_VISIBLE_DEVICES"
start=$(date +%s%N)
head -c 20M /dev/zero | sha256sum >/dev/null
milliseconds=$((($(date +%s%N) - start) / 1000000))

printf '[{"name": "hash", "unit": "ms", "value": %d, "backend": "%s", "node": "%s", "gpu": "%s"}]\n' \
  "$milliseconds" "$backend" "$SLURMD_NODENAME" "$CUDA_VISIBLE_DEVICES" >"${2:-result-$backend.json}"
