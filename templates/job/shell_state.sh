# shellcheck shell=bash
# This comes first in the script: a profile's aliases and options would change how the rest is read.
\shopt -u expand_aliases

# Undoes what a profile or a setup command has done to this shell, but for its variables and its own functions.
reset_shell() {
  builtin unset -f cd command declare echo eval exec exit export local printf read set shopt source trap type unset \
    bash chmod env mktemp sleep timeout
  set +aefuvxCET +o pipefail +o posix
  shopt -u expand_aliases failglob nocasematch nullglob
  trap - EXIT ERR DEBUG RETURN {1..31}
  IFS=$' \t\n'
} 2>/dev/null

reset_shell
