# shellcheck shell=bash disable=SC2004,SC2015,SC2016,SC2034
# --- The phases of a Buildkite job, each with its hooks from the checkout's .buildkite/hooks.

sb_has_hook() { [[ -f $sb_workspace/.buildkite/hooks/$1 ]]; }

sb_list_variables() {
  local sb_name
  for sb_name in $(compgen -e); do printf '%s\0' "$sb_name" "${!sb_name}"; done
}

# sb_source_hook FILE NOTES: runs in the hook's own shell.
sb_source_hook() {
  local sb_notes=$2 sb_hook=$1 sb_status
  sb_list_variables >"$sb_notes.before" || return
  set --
  # shellcheck source=/dev/null
  source "$sb_hook"
  { sb_status=$? && set +eux; } 2>/dev/null
  IFS=$'\n'
  sb_list_variables >"$sb_notes.after"
  return "$sb_status"
}

# Buildkite's agent masks the variables whose names look like a secret's.
sb_mask_if_secret() {
  [[ $1 =~ _(PASSWORD|SECRET|TOKEN|(PRIVATE|ACCESS|SECRET|API)_KEY|CONNECTION_STRING)$ && ${#2} -ge 6 ]] || return 0
  local value=${2//%/%25}
  value=${value//$'\n'/%0A}
  printf '::add-mask::%s\n' "$value"
}

# What a hook has exported or unset, and the folder that it has gone to, hold for the rest of the job.
sb_take_hook_changes() {
  local name value
  local -A before=()
  while IFS= read -r -d '' name && IFS= read -r -d '' value; do before[$name]="=$value"; done <"$1.before"
  while IFS= read -r -d '' name && IFS= read -r -d '' value; do
    if [[ $name == PWD ]]; then
      sb[folder]=$value
    elif [[ ${before[$name]-} != "=$value" && ! $name =~ ^(_|OLDPWD|SHLVL)$ ]]; then
      sb[env.$name]=$value
      sb_mask_if_secret "$name" "$value"
    fi
    unset 'before[$name]'
  done <"$1.after"
  for name in "${!before[@]}"; do
    unset 'sb[env.$name]'
    sb[unset]+=" $name"
  done
  sb_flush_log
}

# sb_run_hook NAME: a shell script is sourced, and any other program is run.
sb_run_hook() {
  local hook=$sb_workspace/.buildkite/hooks/$1 notes=$sb_private/hook first='' sb_body status
  sb_has_hook "$1" || return 0
  echo "--- Run the $1 hook"
  IFS= read -r -n 200 first <"$hook"
  if [[ $first == $'\177ELF'* || ($first == '#!'* && ! $first =~ [/\ ](ba|da)?sh([[:space:]]|$)) ]]; then
    chmod u+x "$hook"
    sb_body='exec "$1"'
  else
    sb_body=$(declare -f sb_list_variables sb_source_hook)$'\nsb_source_hook "$@"'
  fi
  sb_run "${sb[folder]:-.}" bash '{0}' "$hook" "$notes"
  status=$?
  sb[env.BUILDKITE_LAST_HOOK_EXIT_STATUS]=$sb_code
  [[ ! -s $notes.after ]] || sb_take_hook_changes "$notes"
  rm -f "$notes".{before,after}
  [[ $status == 0 || $1 != pre-exit || ${sb[status]} != failure ]] || sb[exit_code]=$sb_code
  return "$status"
}

# The step's commands are in $sb_body. A hook that fails decides the exit code.
sb_run_command() {
  local status code
  # The system refuses a longer variable.
  ((${#sb_body} > 30000)) || sb[env.BUILDKITE_COMMAND]=${sb_body%$'\n'}
  sb_install_agent && sb_run_hook post-checkout && sb_run_hook pre-command || return
  if sb_has_hook command; then sb_run_hook command; else sb_run "${sb[folder]:-.}" bash -e '{0}'; fi
  status=$? code=$sb_code
  sb[env.BUILDKITE_COMMAND_EXIT_STATUS]=$code
  sb_run_hook post-command || return
  sb_code=$code
  return "$status"
}

sb_run_artifact_phase() {
  [[ ${sb[env.BUILDKITE_ARTIFACT_PATHS]-$BUILDKITE_ARTIFACT_PATHS} ]] || return 0
  sb_run_hook pre-artifact || return
  echo '--- Upload the artifacts'
  sb_code=1
  cd "${sb[folder]:-.}" && sb_upload_files "${sb[env.BUILDKITE_ARTIFACT_PATHS]-$BUILDKITE_ARTIFACT_PATHS}" &&
    sb_run_hook post-artifact
}
