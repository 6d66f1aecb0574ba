# shellcheck shell=bash disable=SC2154
# --- The log. All output passes one filter, which masks it and obeys ::add-mask:: and ::set-output.

sb_masks=()

# Each line of a value is masked by itself, the longest first.
sb_add_mask() {
  local line at lines
  mapfile -t lines <<<"${1//$'\r'/$'\n'}"
  for line in "${lines[@]}"; do
    read -r line <<<"$line"
    [[ $line == *[!][{}\(\),]* ]] || continue
    for ((at = 0; at < ${#sb_masks[@]} && ${#sb_masks[at]} > ${#line}; ++at)); do :; done
    [[ ${sb_masks[at]-} == "$line" ]] || sb_masks=("${sb_masks[@]:0:at}" "$line" "${sb_masks[@]:at}")
  done
}

sb_apply_masks() {
  local LC_ALL=C mask
  for mask in "${sb_masks[@]}"; do
    [[ $sb_text != *"$mask"* ]] || sb_text=${sb_text//"$mask"/***}
  done
}

sb_print_masked() {
  local sb_text=$1
  sb_apply_masks
  printf '%s\n' "$sb_text"
}

sb_filter_line() {
  local value command='^[[:space:]]*::(add-mask|stop-commands|set-output name=([^:]+))::(.*)$'
  if [[ $1 == *"$sb_log_mark" ]]; then
    [[ $1 == "$sb_log_mark" ]] || sb_filter_line "${1%"$sb_log_mark"}"
    sb_resume_at=''
    echo >&"$sb_log_done"
  elif [[ $sb_resume_at || ! $1 =~ $command ]]; then
    if [[ $sb_resume_at && $1 == "::$sb_resume_at::" ]]; then sb_resume_at=''; else sb_print_masked "$1"; fi
  else
    value=${BASH_REMATCH[3]//%0A/$'\n'} value=${value//%0D/$'\r'} value=${value//%25/%}
    case ${BASH_REMATCH[1]} in
      add-mask) printf '%s\0' "$value" >>"$sb_private/masks" && sb_add_mask "$value" ;;
      stop-commands) sb_resume_at=$value ;;
      *) printf '%s\0' "${BASH_REMATCH[2]}" "$value" >>"$sb_private/set-output" ;;
    esac
  fi
}

# Bash reads a pipe a byte at a time, so whatever waits behind a line is taken in one piece.
sb_filter_log() {
  trap '' TERM INT HUP
  local LC_ALL=C text piece rest='' lines line sb_resume_at=''
  while IFS= read -r text; do
    text=$rest$text rest=''
    if read -r -t 0; then
      piece=$(dd bs=64k count=1 status=none && echo .) rest=${piece%.}
      if [[ $rest == *$'\n'* ]]; then
        piece=${rest%$'\n'*} text+=$'\n'$piece rest=${rest:${#piece}+1}
      fi
    fi
    if [[ $sb_resume_at || $text =~ ::(add-mask|stop-commands|set-output|"$sb_log_token") ]]; then
      mapfile -t lines <<<"$text"
      for line in "${lines[@]}"; do sb_filter_line "$line"; done
    else
      sb_print_masked "$text"
    fi
  done
  [[ ! $rest$text ]] || sb_print_masked "$rest$text"
} 2>/dev/null

sb_take_new_masks() {
  local mask
  while IFS= read -r -d '' -u "$sb_mask_file" mask; do sb_add_mask "$mask"; done
}

sb_open_log() {
  sb_log_token=flush-$RANDOM$RANDOM$RANDOM sb_log_mark=::$sb_log_token
  : >>"$sb_private/masks"
  exec {sb_mask_file}<"$sb_private/masks" {sb_log_done}<> <(:)
  sb_take_new_masks
  exec > >(sb_filter_log) 2>&1
}

# Returns once the filter has dealt with all that was written before.
sb_flush_log() {
  echo "$sb_log_mark"
  read -r -t 600 -u "$sb_log_done" _
  sb_take_new_masks
}
