# shellcheck shell=bash disable=SC2154
# Groups of runs, in which a later member cancels the earlier ones.

# join_group FOLDER TARGET: takes the group's next number, then cancels every member but the last.
join_group() {
  local member="${run##*/} $2" number last=0 numbers id target
  ! grep -qE "^(all|$2) " cancelled || return 0
  mkdir -p "$root/$1" && cd "$root/$1" || return
  shopt -s nullglob
  for number in *; do
    ((number < last)) || last=$number
    [[ $(readlink "$number") != "$member" ]] || member=
  done
  until [[ -z $member ]] || ln -s "$member" "$((++last))" 2>/dev/null; do
    [[ -L $last ]] || ln -s "$member" "$last" || return
  done
  numbers=(*)
  for number in "${numbers[@]}"; do ((number < last)) || last=$number; done
  for number in "${numbers[@]}"; do
    { ((number < last)) && read -r id target < <(readlink "$number"); } || continue
    if [[ ! -d $root/runs/$id ]]; then
      cancel_unrecorded "$id"
    elif [[ ! -e $root/runs/$id/record.json ]]; then
      (in_run "$id" cancel_jobs "$target" superseded)
    fi
    rm -f "$number"
  done
}
