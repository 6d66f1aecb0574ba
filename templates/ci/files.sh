# shellcheck shell=bash disable=SC1003,SC2004,SC2015,SC2016,SC2034,SC2088
# --- Globs as actions take them: one to a line, with ** for any depth, ~ for the home and ! to leave out.

# Sets sb_patterns, as absolute paths that keep their "!".
sb_read_patterns() {
  local line sign home=$HOME
  [[ ! $sb_image ]] || home=$sb_home/home
  sb_patterns=()
  while read -r line; do
    [[ $line && $line != '#'* ]] || continue
    sign=${line%%[!!]*} line=${line#"$sign"}
    [[ $line != '~' && $line != '~/'* ]] || line=$home${line:1}
    sb_patterns+=("${sign:0:1}$(realpath -sm -- "$line")")
  done <<<"$1"
}

# sb_expand PATTERN: prints each match and a NUL. The job's own folder may have any name.
sb_expand() (
  local IFS='' match fixed=''
  shopt -s nullglob dotglob globstar
  [[ $1 != "$sb_home"/* ]] || fixed=$sb_home
  [[ ! -e $1 ]] || { printf '%s\0' "$1" && exit; }
  # shellcheck disable=SC2295
  for match in "$fixed"${1:${#fixed}}; do
    [[ ! -e $match ]] || printf '%s\0' "${match%/}"
  done
)

# sb_find PATTERNS: sets sb_found to the files that they cover, in order.
sb_find() {
  local pattern path
  local -A chosen=()
  sb_read_patterns "$1"
  for pattern in "${sb_patterns[@]}"; do
    while IFS= read -r -d '' path; do
      chosen[$path]=${pattern:0:1}
    done < <(sb_expand "${pattern#!}" | xargs -0r bash -c 'find -L "$@" -type f -print0' find)
  done
  sb_found=()
  while IFS= read -r -d '' path; do path=${path//$'\2'//} && sb_found+=("$path"); done < <(
    for path in "${!chosen[@]}"; do
      # With a low byte for the slash, sorting gives the order of a walk through the folders.
      [[ ${chosen[$path]} == '!' ]] || { path=${path//\//$'\2'} && printf '%s\0' "$path"; }
    done | LC_ALL=C sort -z
  )
}

# sb_hash_files KEY PATTERN...: the SHA-256 of the files' own digests, or nothing if there is no file.
sb_hash_files() {
  local IFS=$'\n' path files=() digest
  [[ $2 != --follow-symbolic-links ]] || set -- "$1" "${@:3}"
  sb_find "${*:2}"
  for path in "${sb_found[@]}"; do
    [[ $path != "$sb_workspace"/* ]] || files+=("$path")
  done
  sb[$1]=''
  ((${#files[@]})) || return 0
  digest=$(printf '%b' "$(printf '%s\0' "${files[@]}" | xargs -0 sha256sum |
    sed 's/^\\//; s/ .*//; s/../\\x&/g' | tr -d '\n')" | sha256sum)
  sb[$1]=${digest%% *}
}

# sb_expand_braces PATTERN: sets sb_alternatives to what "a.{log,xml}" stands for.
sb_expand_braces() {
  local open=("$1") choice choices before after braces='^(.*)\{([^{}]*,[^{}]*)\}(.*)$'
  sb_alternatives=()
  while ((${#open[@]})); do
    if [[ ${open[0]} =~ $braces ]]; then
      before=${BASH_REMATCH[1]} after=${BASH_REMATCH[3]}
      IFS=, read -r -a choices <<<"${BASH_REMATCH[2]},"
      for choice in "${choices[@]}"; do open+=("$before$choice$after"); done
    else
      sb_alternatives+=("${open[0]}")
    fi
    open=("${open[@]:1}")
  done
}
