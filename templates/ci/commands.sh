# shellcheck shell=bash
# --- Workflow commands other than masks: groups, annotations, debug lines and an action's state. The log's filter
# calls these, and prints $shown.

sb_other_commands='save-state|group|endgroup|debug|notice|warning|error|add-matcher|remove-matcher|echo|set-env|add-path'

# sb_unescape TEXT: sets $unescaped.
sb_unescape() {
  unescaped=${1//%0A/$'\n'}
  unescaped=${unescaped//%0D/$'\r'} unescaped=${unescaped//%25/%}
}

# sb_read_properties TEXT: fills $properties from "NAME=VALUE,NAME=VALUE".
sb_read_properties() {
  local item items
  IFS=, read -r -a items <<<"$1"
  for item in "${items[@]}"; do
    [[ $item =~ ^\ *([A-Za-z]+)=(.*)$ ]] || continue
    item=${BASH_REMATCH[2]//%3A/:}
    sb_unescape "${item//%2C/,}"
    properties[${BASH_REMATCH[1],,}]=$unescaped
  done
}

# sb_annotate LEVEL MESSAGE: like GitHub, this keeps the first 50 of a job. The rest are only in the log.
sb_annotate() {
  local name file=${properties[file]-} line=${properties[line]-} title=${properties[title]-}
  shown+="$1: ${file:+$file${line:+:$line}: }${title:+$title: }$2"$'\n'
  ((++sb_annotations <= 50)) || return 0
  properties[file]=${file#"$sb_workspace"/}
  {
    printf '%s\0' level "$1" message "${2:0:65536}"
    for name in title file line endline col endcolumn; do printf '%s\0' "$name" "${properties[$name]-}"; done
  } >>"$sb_private/annotations"
}

# sb_run_other_command COMMAND PROPERTIES VALUE
sb_run_other_command() {
  local unescaped
  local -A properties=()
  [[ ! $2 ]] || sb_read_properties "$2"
  sb_unescape "$3"
  case $1 in
    save-state) printf '%s\0' "${properties[name]-}" "$unescaped" >>"$sb_private/save-state" ;;
    group) shown+="--- $unescaped"$'\n' ;;
    debug) [[ ! -e $sb_private/debug ]] || shown+="debug: $unescaped"$'\n' ;;
    notice | warning | error) sb_annotate "$1" "$unescaped" ;;
    set-env | add-path) sb_annotate warning "::$1 has no effect; write to \$GITHUB_ENV or \$GITHUB_PATH" ;;
  esac
}

# Prints the annotations for the report, as "annotation.NUMBER.FIELD" and its value. They are cut short only after
# masking, so that no part of a secret is left.
sb_report_annotations() {
  local name value number=0
  [[ -s $sb_private/annotations ]] || return 0
  while IFS= read -r -d '' name && IFS= read -r -d '' value; do
    [[ $name != level ]] || ((++number <= 50)) || break
    [[ $name == level || ! $value ]] || value=$(sb_print_masked "$value")
    printf '%s\0' "annotation.$number.$name" "${value:0:2000}"
  done <"$sb_private/annotations"
  : >"$sb_private/annotations"
}
