# shellcheck shell=bash disable=SC2154
# Moves stages to the cluster and results back.

# offer_packs SERIES: links the series' packs into the run, out of reach of gc, and sends their manifests.
offer_packs() {
  local pack
  [[ -e $root/$1 ]] || return 0
  for pack in $(<"$root/$1"); do
    # A scratch purge may have taken either file.
    [[ -s $root/packs/$pack.manifest ]] || continue
    [[ -e packs/$pack ]] || ln "$root/packs/$pack" packs/ 2>/dev/null || cp "$root/packs/$pack" packs/ 2>/dev/null ||
      { rm -f "packs/$pack" && continue; }
    touch -c "$root/packs/$pack" "$root/packs/$pack.manifest"
    part "$pack" && cat "$root/packs/$pack.manifest"
  done
  true
}

# write_piece PATH OFFSET: a failure takes the file away for good, so that no later piece leaves a hole.
write_piece() {
  local conversions=notrunc
  (($2 == 0)) || conversions+=,nocreat
  dd of="$1" bs=256K seek="$2" oflag=seek_bytes iflag=fullblock conv="$conversions" status=none ||
    { rm -f "$1" && return 1; }
}

# finish_file PART SIZE PATH
finish_file() {
  [[ -e $3 && ! -e $1 ]] || { (($(wc -c <"$1") == $2)) && mv -f "$1" "$3"; }
}

# share_packs SERIES NEW_PACK PACK...: offers them to later runs. The input is the new pack's manifest.
share_packs() {
  mkdir -p "$root/packs" "$root/${1%/*}" || return
  if [[ -n $2 ]]; then
    ln -f "packs/$2" "$root/packs/" 2>/dev/null || cp "packs/$2" "$root/packs/" || { rm -f "$root/packs/$2" && return; }
    receive "$root/packs/$2.manifest" || return
  fi
  echo "${@:3}" >"$root/$1.$BASHPID" && mv -f "$root/$1.$BASHPID" "$root/$1"
}

# Links the files in $written into $1, which appears whole.
keep_results() {
  local new=$1.$BASHPID
  mkdir -p "$new/files" || return
  if ((${#written[@]} > 0)); then
    printf '%s\0' "${written[@]}" >"$new/list" || return
    printf '%s\0' "${written[@]#* * * }" >"$new/paths" || return
    xargs -0 cp -flL --parents -t "$new/files" <"$new/paths" 2>/dev/null ||
      xargs -0 cp -L --remove-destination --parents -t "$new/files" <"$new/paths" || return
  fi
  publish_folder "$new" "$1"
}

# collect_results JOB START_FOLDER COUNT BYTES SECONDS GLOB...: sends the list of results, and small ones
# with it. It waits until this node sees as much as the job said that it left.
collect_results() {
  local job=$run/$1 deadline=$((SECONDS + $5)) file entry
  if [[ ! -d $job/results ]]; then
    written=() written_bytes=0
    while :; do
      [[ ! -e $job/before ]] || ! cd "$run/$2" 2>/dev/null || list_written "$job/before" "${@:6}"
      if ((${#written[@]} >= $3 && written_bytes >= $4)) || [[ -d $job/results ]]; then
        break
      elif ((SECONDS >= deadline)); then
        # Nothing is kept, so that a later fetch looks again.
        part incomplete
        return 0
      fi
      nap 0.25
    done
    ((${#written[@]} == 0)) || keep_results "$job/results" || return
  fi
  for file in "$job"/returns/*; do
    [[ ! -s $file ]] || { part "return ${file##*/}" && head -c 1048576 "$file"; }
  done
  [[ -s $job/results/list ]] || return 0
  written=() written_bytes=0
  while IFS= read -r -d '' entry; do
    written+=("$entry")
    ((written_bytes += ${entry%% *}, 1))
  done <"$job/results/list"
  part list && printf '%s\0' "${written[@]}"
  ((written_bytes > 1048576 || ${#written[@]} > 200)) || { part data && send_files "$job/results/files" "${written[@]#* * * }"; }
  true
}

# send_files FOLDER PATH...
send_files() {
  cd "$1" && cat -- "${@:2}"
}

# send_piece PATH OFFSET COUNT
send_piece() {
  dd if="$1" bs=256K skip="$2" count="$3" iflag=skip_bytes,count_bytes status=none
}

# mark_fetched KEY [FOLDER_TO_REMOVE]
mark_fetched() {
  : >"jobs/$1.fetched"
  remove_later "${@:2}"
}
