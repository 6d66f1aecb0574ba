# shellcheck shell=bash
# Nodes that were at fault, as a file each. The file's time says since when.

# learn_bad_node FOLDER NODE REASON
learn_bad_node() {
  mkdir -p "$root/$1" && echo "$3" >"$root/$1/$2"
}

# bad_nodes FOLDER...: "TIME PATH" for each node learnt within a day.
bad_nodes() (
  local folder folders=() now
  cd "$root" 2>/dev/null || return 0
  for folder; do
    [[ ! -d $folder ]] || folders+=("$folder")
  done
  ((${#folders[@]} == 0)) || { now=$(server_time) && find "${folders[@]}" -type f -newermt "@$((now - 86400))" -printf '%Ts %p\n'; }
)

# describe_bad_nodes FOLDER...: the same, each followed by its reason.
describe_bad_nodes() {
  local time path
  bad_nodes "$@" | while read -r time path; do
    echo "$time $path $(<"$root/$path")"
  done
}

describe_all_bad_nodes() {
  cd "$root" 2>/dev/null || return 0
  describe_bad_nodes bad-nodes projects/*/bad-nodes
}

forget_bad_nodes() {
  cd "$root" && rm -f -- "$@"
}
