# shellcheck shell=bash disable=SC1003,SC2004,SC2015,SC2016,SC2034,SC2088
# --- actions/cache. An entry is a folder among the project's caches, on the side where the job runs. It appears
# by a rename and never changes.

# sb_cache_prefix PATTERNS REF: as on GitHub, an entry is found only with the same paths and branch.
sb_cache_prefix() {
  local digest
  digest=$(printf '%s\0' 'format 1' "$1" "$2" "$HOSTTYPE" | sha256sum)
  sb_entries=$sb_root/projects/$sb_project/caches/ci-${digest:0:16}
}

# sb_find_cache PATTERNS KEY RESTORE_KEYS REFS: sets sb_entry to the exact match, else the newest by prefix.
sb_find_cache() {
  local ref prefix entry key
  sb_entry=''
  for ref in $4; do
    sb_cache_prefix "$1" "$ref"
    while read -r prefix; do
      for entry in "$sb_entries"-*; do
        [[ $prefix && -f $entry/key ]] && key=$(<"$entry/key") && [[ $key == "$prefix"* ]] || continue
        [[ $key != "$prefix" ]] || { sb_entry=$entry && return; }
        [[ $sb_entry && ! $entry/key -nt $sb_entry/key ]] || sb_entry=$entry
      done
      [[ ! $sb_entry ]] || return 0
    done <<<"$2"$'\n'"$3"
  done
}

# sb_restore_cache PATTERNS KEY RESTORE_KEYS REFS FAIL_ON_MISS LOOKUP_ONLY
sb_restore_cache() {
  local key outputs=$sb_id.outputs
  sb_set "$sb_id.paths" "$1" "$outputs.cache-primary-key" "$2"
  sb_find_cache "$@"
  if [[ ! $sb_entry ]]; then
    echo "no cache for $2"
    [[ ${5,,} != true ]]
    return
  fi
  key=$(<"$sb_entry/key")
  if [[ ${6,,} != true ]] && ! TAR_OPTIONS='' tar -xPf "$sb_entry/files.tar" -C "$sb_home" --no-same-owner; then
    echo "warning: the cache $key is damaged, and has been dropped"
    rm -rf "$sb_entry"
    [[ ${5,,} != true ]]
    return
  fi
  touch -c "$sb_entry"
  echo "found the cache $key"
  sb_set "$outputs.cache-matched-key" "$key" "$outputs.cache-hit" false
  [[ $key != "$2" ]] || sb["$outputs.cache-hit"]=true
}

# sb_save_cache PATTERNS KEY REF: a cache that cannot be saved fails no job.
sb_save_cache() {
  local pattern path paths=() left_out=() entry new
  sb_cache_prefix "$1" "$3"
  entry=$(printf %s "$2" | sha256sum) entry=$sb_entries-${entry:0:24} new=${entry%/*}/ci-new.$HOSTNAME.$$
  [[ ! -d $entry ]] || return 0
  sb_read_patterns "$1"
  for pattern in "${sb_patterns[@]}"; do
    while IFS= read -r -d '' path; do
      path=${path#"$sb_home"/}
      if [[ $pattern == '!'* ]]; then left_out+=("--exclude=$path"); else paths+=("$path"); fi
    done < <(sb_expand "${pattern#!}")
  done
  ((${#paths[@]})) || { echo "warning: nothing matches $1, so no cache is saved" && return; }
  if mkdir -p "$new" && printf %s "$2" >"$new/key" && printf '%s\0' "${paths[@]}" |
    TAR_OPTIONS='' tar -cPf "$new/files.tar" -C "$sb_home" --anchored --no-wildcards "${left_out[@]}" --null -T - &&
    mv -T "$new" "$entry"; then
    echo "saved the cache $2"
  else
    echo "warning: the cache $2 was not saved"
  fi
  rm -rf "$new"
  find "${entry%/*}" -maxdepth 1 -name 'ci-*' -mtime +7 -exec rm -rf {} + || true
}

# sb_restore_volume PATTERNS NAME: a Buildkite cache has no key. A job gets the last copy that was saved.
sb_restore_volume() { sb_restore_cache "$1" "$2/" '' buildkite false false; }

# sb_save_volume PATTERNS NAME: the copy before the new one stays, since another job may be reading it.
sb_save_volume() {
  local id entry before
  sb_find_cache "$1" "$2/" '' buildkite
  before=$sb_entry
  sb_new_id id
  sb_save_cache "$1" "$2/$id" buildkite
  for entry in "$sb_entries"-*; do
    [[ ! $before || ! $entry/key -ot $before/key || $(cat "$entry/key" 2>&1) != "$2/"* ]] || rm -rf "$entry"
  done
}
