# shellcheck shell=bash disable=SC2004,SC2015,SC2016,SC2034
# --- The phases of a Buildkite job, each with the hooks of the checkout's .buildkite/hooks and of the plugins.

# The folder of each plugin, and its variables as one quoted text.
sb_plugin_folders=() sb_plugin_variables=()

# sb_add_plugin FOLDER [NAME VALUE]...
sb_add_plugin() {
  sb_plugin_folders+=("$1")
  sb_plugin_variables+=("$(printf '%q ' "${@:2}")")
}

# A hook's owner is a plugin's number, or "repository".
sb_hook_file() {
  hook=$sb_workspace/.buildkite/hooks/$2
  [[ $1 == repository ]] || hook=${sb_plugin_folders[$1]}/hooks/$2
  [[ -f $hook ]]
}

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

# sb_run_hook OWNER NAME: a shell script is sourced, and any other program is run.
sb_run_hook() {
  local hook notes=$sb_private/hook first='' sb_body status
  local -A sb_outer_env=()
  sb_hook_file "$@" || return 0
  if [[ $1 == repository ]]; then
    echo "--- Run the $2 hook"
  else
    eval "sb_env ${sb_plugin_variables[$1]}"
    echo "--- Run the $2 hook of the plugin ${sb[env.BUILDKITE_PLUGIN_NAME],,}"
  fi
  IFS= read -r -n 200 first <"$hook"
  if [[ $first == $'\177ELF'* || ($first == '#!'* && ! $first =~ [/\ ](ba|da)?sh([[:space:]]|$)) ]]; then
    chmod u+x "$hook"
    sb_body='exec "$1"'
  else
    sb_body=$(declare -f sb_list_variables sb_source_hook)$'\nsb_source_hook "$@"'
  fi
  sb_run "${sb[folder]:-.}" bash '{0}' "$hook" "$notes"
  status=$?
  sb_restore_env
  sb[env.BUILDKITE_LAST_HOOK_EXIT_STATUS]=$sb_code
  [[ ! -s $notes.after ]] || sb_take_hook_changes "$notes"
  rm -f "$notes".{before,after}
  [[ $status == 0 || $2 != pre-exit || ${sb[status]} != failure ]] || sb[exit_code]=$sb_code
  return "$status"
}

# sb_run_hooks NAME: the hooks that tidy up run in the opposite order.
sb_run_hooks() {
  local owner owners=(repository)
  for owner in "${!sb_plugin_folders[@]}"; do
    case $1 in
      post-checkout | post-command | pre-exit) owners=("$owner" "${owners[@]}") ;;
      *) owners+=("$owner") ;;
    esac
  done
  for owner in "${owners[@]}"; do sb_run_hook "$owner" "$1" || return; done
}

# sb_find_replacing_hook NAME OWNER...: sets $owner to the first that has such a hook.
sb_find_replacing_hook() {
  local hook
  for owner in "${@:2}"; do ! sb_hook_file "$owner" "$1" || return 0; done
  return 1
}

# The step's commands are in $sb_body. The system refuses a very long variable.
sb_offer_command() { ((${#sb_body} > 30000)) || sb[env.BUILDKITE_COMMAND]=${sb_body%$'\n'}; }

# What comes before the checkout, for a job with plugins. A kept workspace may hold an earlier run's hooks.
sb_run_early_hooks() {
  local owner owners=() name
  sb_offer_command
  sb_install_agent || return
  for owner in "${!sb_plugin_folders[@]}"; do
    [[ ${sb_plugin_folders[owner]} == "$sb_workspace"/* ]] || owners+=("$owner")
  done
  for name in environment pre-checkout; do
    for owner in "${owners[@]}"; do sb_run_hook "$owner" "$name" || return; done
  done
  sb_find_replacing_hook checkout "${owners[@]}" || return 0
  sb['has_checkout_hook']=1
  sb_run_hook "$owner" checkout
}

# The plugins that lie in the checkout begin only now.
sb_begin_vendored_plugins() {
  local owner
  for owner in "${!sb_plugin_folders[@]}"; do
    [[ ${sb_plugin_folders[owner]} != "$sb_workspace"/* ]] || sb_run_hook "$owner" environment || return
  done
}

# A hook that fails decides the exit code.
sb_run_command() {
  local status code owner
  [[ ${sb[env.BUILDKITE_COMMAND]+set} && ${#sb_plugin_folders[@]} != 0 ]] || sb_offer_command
  sb_install_agent && sb_run_hooks post-checkout && sb_begin_vendored_plugins && sb_run_hooks pre-command || return
  if sb_find_replacing_hook command "${!sb_plugin_folders[@]}" repository; then
    sb_run_hook "$owner" command
  else
    sb_run "${sb[folder]:-.}" bash -e '{0}'
  fi
  status=$? code=$sb_code
  sb[env.BUILDKITE_COMMAND_EXIT_STATUS]=$code
  sb_run_hooks post-command || return
  sb_code=$code
  return "$status"
}

sb_run_artifact_phase() {
  [[ ${sb[env.BUILDKITE_ARTIFACT_PATHS]-$BUILDKITE_ARTIFACT_PATHS} ]] || return 0
  sb_run_hooks pre-artifact || return
  echo '--- Upload the artifacts'
  sb_code=1
  cd "${sb[folder]:-.}" && sb_upload_files "${sb[env.BUILDKITE_ARTIFACT_PATHS]-$BUILDKITE_ARTIFACT_PATHS}" &&
    sb_run_hooks post-artifact
}
