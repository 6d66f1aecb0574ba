#!/bin/sh
# Stands for a build: it makes dist/bench, which prints one row of a Markdown table.
set -eu
mkdir -p dist
cat >dist/bench <<'END'
#!/bin/sh
start=$(date +%s%N)
seq 200000 | sort -r >/dev/null
echo "| $SLURMD_NODENAME | $1 | $((($(date +%s%N) - start) / 1000000)) ms |"
END
chmod +x dist/bench
