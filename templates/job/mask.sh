# shellcheck shell=bash
# Replaces the texts in the array SB_masks with *** as a pipe passes, in bounded memory and without waiting for
# a line to end. No text holds a line break. The stream goes through a nameless file, a few MiB at a time.

# Appends what has come on stdin to the file on 5, and sets $size. A steady writer is given a moment to say more,
# since each piece costs several processes.
gather_piece() {
  local before pauses=0
  read -r _ size <"/proc/$BASHPID/fdinfo/5"
  while ((size < 4 << 20 && pauses < 20)) && read -r -t 0; do
    before=$size
    # It fails once the pipe is empty, which is the way to stop it.
    dd if=/dev/stdin iflag=nonblock bs=64k count=16 >&5 2>/dev/null
    read -r _ size <"/proc/$BASHPID/fdinfo/5"
    ((size > before)) || { ! read -r -t 0 || break; }
    ((size - before >= 32768)) || { nap 0.01 && ((++pauses)); }
  done
}

# Sets $held to the end of the piece that may be the start of a secret, and must wait for the next piece.
hold_back() {
  local end cut mask from around moved=yes
  end=$(tail -c $((2 * longest)) "$piece" | tr '\0\r' '\n' && echo .)
  end=${end%.}
  [[ $end != *$'\n' ]] || end=''
  [[ $end != *$'\n'* ]] || end=${end##*$'\n'}
  for ((cut = ${#end} > longest ? ${#end} - longest : 0; cut < ${#end}; ++cut)); do
    [[ $listed != *$'\n'"${end:cut}"[!$'\n']* ]] || break
  done
  # The cut must not fall inside a secret that is there whole.
  while [[ $moved ]] && ((cut > 0 && cut < ${#end})); do
    moved=''
    for mask in "${SB_masks[@]}"; do
      from=$((cut < ${#mask} ? 0 : cut - ${#mask} + 1))
      around=${end:from:cut - from + ${#mask} - 1}
      [[ $around == *"$mask"* ]] || continue
      around=${around%%"$mask"*}
      cut=$((from + ${#around})) moved=yes
    done
  done
  held=${end:cut}
}

# print_masked COUNT: the first COUNT bytes of the piece. grep finds any number of texts in one quick pass, so
# the much slower sed runs only with those that are there.
print_masked() {
  local found
  found=$(
    grep -aoFf <(printf '%s\n' "${SB_masks[@]}") "$piece" | uniq | sort -u
    ((PIPESTATUS[0] < 2 && PIPESTATUS[1] + PIPESTATUS[2] == 0))
  ) || return
  if [[ -z $found ]]; then
    head -c "$1" "$piece"
  else
    found=$(printf '%s\n' "$found" | sed 's/[][\.*^$/]/\\&/g') || return
    head -c "$1" "$piece" | sed -f <(printf 's/%s/***/g' "${found//$'\n'/\\|}")
  fi
}

mask_stream() (
  local piece size first held='' mask longest=0 listed
  export LC_ALL=C
  for mask in "${SB_masks[@]}"; do ((${#mask} < longest)) || longest=${#mask}; done
  printf -v listed '\n%s' "${SB_masks[@]}"
  piece=$(mktemp -p /dev/shm 2>/dev/null || mktemp) && exec 6<"$piece" && rm "$piece" || exit
  piece=/dev/fd/6
  # shellcheck disable=SC2030
  while IFS= read -r -n 1 -d '' first; do
    exec 5>"$piece"
    if [[ $first ]]; then printf %s "$held$first"; else printf '%s\0' "$held"; fi >&5 || exit
    gather_piece && hold_back && print_masked $((size - ${#held})) || exit
  done
  [[ -z $held ]] || { printf %s "$held" >"$piece" && print_masked "${#held}"; }
)
