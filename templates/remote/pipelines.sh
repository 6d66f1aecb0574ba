# shellcheck shell=bash disable=SC2154
# Concurrency groups. Whoever wants a turn takes the next number in the group's folder, by a rename, and renews
# its ticket while it lives. Only the file server's clock is read.

# take_ticket OWNER MARK: a repeated request finds the earlier ticket.
take_ticket() {
  local number=0
  for ticket in [0-9]*; do
    [[ ! -e $ticket/$1 ]] || return 0
    [[ ! -d $ticket ]] || number=$((10#$ticket))
  done
  mkdir -p "new.$1" && echo "$2" >"new.$1/$1" || return
  for _ in {1..1000}; do
    printf -v ticket %09d $((++number))
    ! mv -T "new.$1" "$ticket" 2>/dev/null || return 0
  done
  return 1
}

# renew_ticket GROUP OWNER MARK: prints "NUMBER AGE OWNER MARK" for every ticket. Marks are of one length.
renew_ticket() (
  local ticket file mark time now
  local -A marks=()
  mkdir -p "$root/$1" && cd "$root/$1" && take_ticket "$2" "$3" || exit
  echo "$3" 1<>"$ticket/$2" && now=$(stat -c %Y "$ticket/$2") || exit
  # Opening a file refreshes its cached time.
  for file in [0-9]*/*; do read -r mark <"$file" && marks[$file]=$mark; done 2>/dev/null
  stat -c '%Y %n' -- "${!marks[@]}" 2>/dev/null | sort -k 2 | while read -r time file; do
    echo "$((10#${file%/*})) $((now - time)) ${file#*/} ${marks[$file]}"
    # The last ticket always stays, so that numbers only rise.
    if [[ ${file%/*} < $ticket ]] && ((now - time > 3600)); then rm -rf "${file%/*}"; fi
  done
)

# tidy_pipeline RUN: the runner has the artifacts by now, and a job that was killed may have left an SSH key.
tidy_pipeline() (
  cd "$root/runs/$1" 2>/dev/null || exit 0
  rm -rf mail workspaces/*/private jobs/*/work/private
)
