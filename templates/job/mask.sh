# shellcheck shell=bash
# Replaces the texts in the array SB_masks with *** as a pipe passes, in bounded memory and without waiting for
# a line to end. No text holds a line break.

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
    copy_bytes "$piece" 0 "$1"
  else
    found=$(printf '%s\n' "$found" | sed 's/[][\.*^$/]/\\&/g') || return
    copy_bytes "$piece" 0 "$1" | sed -f <(printf 's/%s/***/g' "${found//$'\n'/\\|}")
  fi
}

mask_stream() (
  local held='' mask longest=0 listed
  # shellcheck disable=SC2031
  export LC_ALL=C
  for mask in "${SB_masks[@]}"; do ((${#mask} < longest)) || longest=${#mask}; done
  printf -v listed '\n%s' "${SB_masks[@]}"
  open_pieces || exit
  until [[ $has_input_ended ]]; do
    take_piece "$held" || exit
    ((size == ${#held})) || { hold_back && print_masked $((size - ${#held})); } || exit
  done
  [[ -z $held ]] || { printf %s "$held" >"$piece" && print_masked "${#held}"; }
)
