# shellcheck shell=bash disable=SC2004,SC2015,SC2016,SC2030,SC2031,SC2034
# --- Background steps. Each runs in a copy of this shell, with a private folder and a log filter of its own. What it
# has set reaches the job when a step waits for it.

declare -A sb_background_process=() sb_background_folder=()

# Whole lines that a pipe takes in one piece, so that none breaks into a workflow command of another step.
sb_label_lines() {
  trap '' TERM INT HUP
  stdbuf -oL fold -b -w 3900 | stdbuf -oL sed "s/^/[$1] /"
}

sb_print_changes() {
  local key
  for key in "${!sb[@]}"; do
    [[ ${before[$key]+set} && ${before[$key]} == "${sb[$key]}" ]] && continue
    if [[ $key == path ]]; then sb[path]=${sb[path]%"${before[path]-}"}; fi
    printf '%s\0' "$key" "${sb[$key]}"
  done
  printf '%s\0' groups "${sb_groups[*]}"
}

# sb_run_in_background ID FOLDER [FUNCTION ID STATUS]...
sb_run_in_background() {
  local key
  local -A before=()
  [[ ! -e $sb_private/debug ]] || : >"$2/debug"
  sb_private=$2 sb_groups=()
  sb_name_step_files
  for key in "${!sb[@]}"; do before[$key]=${sb[$key]}; done
  trap sb_on_signal TERM INT
  exec {sb_nap_pipe}<> <(:) > >(sb_label_lines "${1#steps.}" && : >"$sb_private/printed")
  sb_open_log
  for (( ; $# > 2; )); do
    sb_step "$3" "$4" "$5"
    shift 3
  done
  sb_flush_log last
  sb_print_changes >"$sb_private/changes.new" && mv "$sb_private/changes.new" "$sb_private/changes"
}

# sb_start_background ID [FUNCTION ID STATUS]...
sb_start_background() {
  local folder=$sb_private/background.${#sb_background_folder[@]}
  mkdir -p "$folder"
  sb_run_in_background "$1" "$folder" "${@:2}" &
  sb_background_process[$1]=$! sb_background_folder[$1]=$folder
}

# sb_await_background ID STOPS: a step that is told to stop has 8 s to end.
sb_await_background() {
  local process=${sb_background_process[$1]} folder=${sb_background_folder[$1]} deadline='' group looks
  while [[ ! -e $folder/changes ]] && kill -0 "$process"; do
    if [[ $deadline ]]; then
      ((SECONDS < deadline)) || { read -r group <"$folder/process.id" && kill -KILL -- "-$group"; }
    elif [[ ($2 || ${sb[status]} == cancelled) && -e $folder/masks ]]; then
      kill -TERM "$process"
      deadline=$((SECONDS + 8))
    fi
    sb_nap 0.05
  done
  # A process that the step has left behind may keep its log open.
  for ((looks = 0; looks < 20; ++looks)); do [[ -e $folder/printed ]] || sb_nap 0.05; done
} 2>/dev/null

# sb_take_background ID STOPS: fails if the step has.
sb_take_background() {
  local folder=${sb_background_folder[$1]} key value status=success groups
  [[ ${sb_background_process[$1]} ]] || return 0
  sb_await_background "$@"
  sb_background_process[$1]=''
  while IFS= read -r value; do printf '::add-mask::%s\n' "${value//%/%25}"; done <"$folder/masks"
  sb_flush_log
  [[ -e $folder/changes ]] || sb_error "the background step ${1#steps.} was killed" || return
  [[ ! -e $folder/annotations ]] || cat "$folder/annotations" >>"$sb_private/annotations"
  while IFS= read -r -d '' key && IFS= read -r -d '' value; do
    case $key in
      status) status=$value ;;
      exit_code) sb_code=$value ;;
      path) sb[path]=$value${sb[path]-} ;;
      groups) read -r -a groups <<<"$value" && sb_groups+=("${groups[@]}") ;;
      *) sb[$key]=$value ;;
    esac
  done <"$folder/changes"
  if [[ ${sb[timed_out]-} && ${sb[status]} != cancelled ]]; then sb_time_out_job; fi
  [[ ${sb[$1.conclusion]-} != failure && ($status != cancelled || $2 || ${sb[status]} == cancelled) ]]
}

sb_wait_for_steps() {
  local id result=0
  for id; do sb_take_background "$id" '' || result=1; done
  return "$result"
}

# A step that had failed before it was cancelled still fails the job.
sb_cancel_steps() {
  local id result=0
  for id; do sb_take_background "$id" stops || result=1; done
  return "$result"
}
