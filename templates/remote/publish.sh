# shellcheck shell=sh
# What scp cannot do on a results server, which need not have bash.

prove_shell() {
  echo "shell-$((6 * 7))"
}

make_folder() {
  umask 022
  mkdir -p -- "$1"
}

# Takes pairs of a temporary and a final name.
make_whole() {
  while [ $# -gt 0 ]; do
    if [ -d "$2" ]; then
      echo "$2 is a folder" >&2
      return 1
    fi
    mv -f -- "$1" "$2" || return
    shift 2
  done
}

