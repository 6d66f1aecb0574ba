# shellcheck shell=bash disable=SC2154,SC2034

# The letters of sbatch's file name patterns.
expand_pattern() {
  local rest=$1 name='' value letter='^([^%]*)%([0-9]*)([%AaJjNnstux])(.*)$'
  while [[ $rest =~ $letter ]]; do
    case ${BASH_REMATCH[3]} in
      %) value=% ;;
      A) value=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID} ;;
      a) value=${SLURM_ARRAY_TASK_ID:-4294967294} ;;
      J | j) value=$SLURM_JOB_ID ;;
      N) value=$SLURMD_NODENAME ;;
      n | t) value=0 ;;
      s) value='batch' ;;
      u) value=$USER ;;
      x) value=$SLURM_JOB_NAME ;;
    esac
    [[ $value == *[!0-9]* ]] || printf -v value "%0${BASH_REMATCH[2]}d" "$value"
    name+=${BASH_REMATCH[1]}$value rest=${BASH_REMATCH[4]}
  done
  printf %s "$name$rest"
}

# write_log COPY: stdin to the log with secrets masked, and to the file of --output or --error. It ignores
# signals, so that the job's last words are kept.
write_log() {
  trap '' TERM INT HUP USR1 USR2
  local mask=(cat) copy
  [[ -z $SB_masks ]] || mask=(env LC_ALL=C stdbuf -oL sed -f /dev/fd/6)
  exec >>"$SB_log" 6< <(printf %s "$SB_masks")
  [[ -n $1 ]] || exec "${mask[@]}"
  cd "$SB_start" && cd -- "${SB_chdir:-.}" && copy=$(expand_pattern "$1") && mkdir -p -- "$(dirname -- "$copy")"
  [[ -n $SB_append ]] || : >"$copy"
  "${mask[@]}" | tee -a -- "$copy"
}

# Opens the log on 3 (stdout) and 4 (stderr).
open_log() {
  SB_writers=()
  if [[ -z $SB_masks$SB_output ]]; then
    exec 3>>"$SB_log" || return
  else
    exec 3> >(write_log "$SB_output")
    SB_writers+=("$!")
  fi
  if [[ -z $SB_error ]]; then
    exec 4>&3
  else
    exec 4> >(write_log "$SB_error" 3>&-)
    SB_writers+=("$!")
  fi
}

close_log() {
  local writer look
  exec 3>&- 4>&-
  for writer in "${SB_writers[@]}"; do
    for ((look = 0; look < 200; ++look)); do
      kill -0 "$writer" 2>/dev/null || continue 2
      nap 0.01
    done
    # A process that the job left behind holds the pipe; a line break flushes the last line.
    [[ -z $SB_masks ]] || { echo >"/proc/$writer/fd/0" && nap 0.2; }
  done
}

load_secrets() {
  SB_masks='' SB_secret_code=''
  # shellcheck source=/dev/null
  [[ -z $SB_has_secrets ]] || source "$SB_secrets"
}
