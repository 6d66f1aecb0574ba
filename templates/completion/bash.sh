# shellcheck shell=bash
# Completes slurm-bridge's commands, options and run ids. The program itself knows them.

_slurm_bridge() {
  local word
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    COMPREPLY+=("$word")
  done < <("${COMP_WORDS[0]}" completion --candidates -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}

complete -o default -F _slurm_bridge slurm-bridge
