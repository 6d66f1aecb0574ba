# shellcheck shell=bash disable=SC2154

# set_up PHASE CODE: the code runs in this shell, so that its variables reach the command.
set_up() {
  event phase "$1"
  eval "$2" || exit
}

enter_environment() {
  local SB_item
  for SB_item in "${SB_environment[@]}"; do export "${SB_item?}"; done
  eval "$SB_secret_code"
  [[ -z $SB_site_setup ]] || set_up setup "$SB_site_setup"
  if [[ -n $SB_health_check && $SB_mode != preparation ]]; then
    event phase health_check
    timeout -k 5 300 bash -c "$SB_health_check" || exit
    event healthy
  fi
  for SB_item in "${SB_modules[@]}"; do set_up module "module load $(printf %q "$SB_item")"; done
  for SB_item in "${SB_setup[@]}"; do set_up setup "$SB_item"; done
}

report_gpu() {
  local name driver
  [[ -n ${CUDA_VISIBLE_DEVICES-} ]] && type -P nvidia-smi >/dev/null || return 0
  IFS=, read -r name driver < <(timeout 10 nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>&1)
  [[ -z $driver ]] || event gpu "$name,$driver"
}

# Replaces this shell with the user's command, so that signals reach it directly.
launch() {
  local SB_file
  if [[ -n ${SB_script+given} ]]; then
    SB_file=${SB_job:+$SB_job/script.$SB_index}
    SB_file=${SB_file:-$(mktemp)}
    printf %s "$SB_script" >"$SB_file" && chmod u+x "$SB_file" || exit
    SB_command=("$SB_file" "${SB_command[@]}")
    [[ $SB_script == '#!'* ]] || SB_command=(bash "${SB_command[@]}")
  fi
  [[ -z $SB_chdir ]] || cd -- "$SB_chdir" || exit
  [[ -z $SB_input ]] || exec <"$(expand_pattern "$SB_input")" || exit
  report_gpu
  event launched
  if [[ -n $SB_image ]]; then
    # shellcheck disable=SC2034
    local image=$SB_image root=${SB_root:-$HOME/.slurm-bridge} work=${SB_work:-$PWD} run=${SB_run:-$PWD}
    run_in_image "${SB_command[@]}"
    exit
  fi
  exec -- "${SB_command[@]}"
}

# Runs in a login shell, whose profile wrote to /dev/null. The log is on 3 and 4, the secrets on 5.
run_payload() {
  local SB_name
  IFS= read -r -d '' -u 5 SB_secret_code || true
  exec >&3 2>&4 3>&- 4>&- 5<&-
  cd "$SB_start" || exit
  export SLURM_SUBMIT_DIR=$SB_start
  for SB_name in "${SB_returns[@]}"; do export "$SB_name=$SB_job/returns/$SB_name"; done
  [[ -z $SB_has_mailbox ]] || export SB_MAILBOX=$SB_run/mail/$SB_key
  enter_environment
  [[ $SB_mode != preparation ]] || exec bash -c "$SB_prepare"
  event phase launch
  launch
}
