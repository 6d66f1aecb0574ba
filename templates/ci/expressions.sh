# shellcheck shell=bash
# --- Expressions. Texts are compared without regard to case, and as numbers where the other side is one.

# What expressions read while the job runs: steps' outputs and outcomes, variables and secrets.
declare -A sb=()

sb_truthy() { [[ -n $1 ]]; }
sb_status_is() { [[ ${sb[status]} == "$1" ]]; }

# sb_match TEXT BEFORE PART AFTER: BEFORE and AFTER are "*" or empty.
sb_match() {
  # GitHub keeps the dotless i apart from I, so a private-use letter stands in for it.
  local LC_ALL=C.UTF-8 text=${1//$'\xc4\xb1'/$'\xee\x84\xb1'} part=${3//$'\xc4\xb1'/$'\xee\x84\xb1'}
  [[ ${text^^} == $2"${part^^}"$4 ]]
} 2>/dev/null
sb_equal() { sb_match "$1" '' "$2" ''; }
sb_contains() { sb_match "$1" '*' "$2" '*'; }
sb_starts_with() { sb_match "$1" '' "$2" '*'; }
sb_ends_with() { sb_match "$1" '*' "$2" ''; }

# sb_compare TEXT OPERATOR NUMBER
sb_compare() {
  local LC_ALL=C number=0 at_most='' at_least=''
  local decimal='[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|Infinity)'
  [[ $3 != *nan && $1 =~ ^[[:space:]]*($decimal|0x[0-9a-fA-F]+|0o[0-7]+)?[[:space:]]*$ ]] || return 1
  number=${BASH_REMATCH[1]:-0}
  [[ $number == 0o* ]] && number=$((8#${number:2}))
  # Bash cannot compare fractions, but sort can.
  printf '%s\n' "$number" "$3" | LC_ALL=C sort -gsC && at_most=1
  printf '%s\n' "$3" "$number" | LC_ALL=C sort -gsC && at_least=1
  case $2 in
    '<') [[ ! $at_least ]] ;;
    '>') [[ ! $at_most ]] ;;
    '<=') [[ $at_most ]] ;;
    '>=') [[ $at_least ]] ;;
    *) [[ $at_most && $at_least ]] ;;
  esac
}

# sb_null_equals KEY TEXT: what was never set is null, and null equals any text that reads as zero.
sb_null_equals() { [[ ! ${sb[$1]+set} ]] && sb_compare "$2" == 0; }
