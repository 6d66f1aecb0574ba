# shellcheck shell=sh
# What scp cannot do on a results server, which need not have bash.

prove_shell() {
  echo "shell-$((6 * 7))"
}

make_folders() {
  umask 022
  mkdir -p -- "$@"
}

# claim_folder PARENT FOLDER: fails if FOLDER exists.
claim_folder() {
  make_folders "$1" && mkdir -- "$2"
}

# remove_tree FOLDER ELSEWHERE: another account's folder cannot be emptied, so it is moved instead.
remove_tree() {
  rm -rf -- "$1" || [ -w "$1" ] || mv -- "$1" "$2"
}

# Prints "MODE SIZE TIME PATH" for all that is in a folder, with GNU's stat or BSD's.
list_tree() {
  if stat -c %s . >/dev/null 2>&1; then
    set -- "$1" -c '%A %s %Y %n'
  else
    stat -f %z . >/dev/null || return
    set -- "$1" -f '%Sp %z %m %N'
  fi
  CDPATH='' cd -- "$1" 2>/dev/null || return 0
  # Files come and go meanwhile.
  find . -exec stat "$2" "$3" {} + 2>/dev/null || true
}

# Takes pairs of a temporary and a final name.
rename_into_place() {
  while [ $# -gt 0 ]; do
    if [ -d "$2" ]; then
      echo "$2 is a folder" >&2
      return 1
    fi
    mv -f -- "$1" "$2" || return
    shift 2
  done
}

