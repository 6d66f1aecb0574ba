#!/bin/sh
# Fails on each node that has a file fail-NODE beside this script.
[ ! -e "${0%/*}/fail-$SLURMD_NODENAME" ]
