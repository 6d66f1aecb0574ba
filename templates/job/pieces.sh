# shellcheck shell=bash
# Reads a pipe in pieces of a few MiB, each as a nameless file that programs can search and copy at their speed.
# A reader in the background spools the pipe, so that a slow writer's words can be taken while it waits for more.

# open_nameless VARIABLE: sets it to the path of a new file.
open_nameless() {
  local file fd
  file=$(mktemp -p /dev/shm 2>/dev/null || mktemp) && exec {fd}<"$file" && rm "$file" || return
  printf -v "$1" /dev/fd/%d "$fd"
}

# Prepares to read stdin into the file $piece.
open_pieces() {
  piece='' spool='' reader='' has_input_ended=''
  exec {input}<&0 && open_nameless piece && open_nameless spool && exec {spooling}>"$spool"
  spooled=0 taken=0
}

# Only the end of its pipe tells that a reader is done, since a timeout can swallow a line.
start_reader() {
  if ((taken == spooled)); then
    exec {spooling}>&- && exec {spooling}>"$spool" || return
    spooled=0 taken=0
  fi
  reader_began=$spooled
  exec {reader}< <(spool_some)
}

# It closes the caller's other files: whoever reads a pipe among them would wait for this reader's end.
spool_some() {
  local fd
  exec <&"$input" 3>&"$spooling"
  for fd in "/proc/$BASHPID/fd/"??; do eval "exec ${fd##*/}>&-"; done
  dd bs=64k count=32 status=none >&3 || printf '%s\n' failed failed
}

# await_reader SECONDS: sets $spooled, and empties $reader if it is done.
await_reader() {
  local status
  read -r -t "$1" -u "$reader" _
  status=$?
  read -r _ spooled <"/proc/$BASHPID/fdinfo/$spooling"
  ((status <= 128)) || return 0
  exec {reader}<&-
  reader=''
  ((spooled > reader_began)) || has_input_ended=yes
  ((status != 0))
}

# take_piece PREFIX: waits for input, writes PREFIX and the input to $piece, and sets $size. At the end of the input
# it sets $has_input_ended. The caller's locale must be C.
take_piece() {
  local looks=0 readers=0 pause=0.02
  while [[ ! $has_input_ended ]] && ((spooled - taken < 2 << 20 && readers < 32)); do
    [[ $reader ]] || start_reader || return
    await_reader "$pause" || return
    [[ $reader ]] || ((++readers))
    ((++looks < 100)) || pause=0.1
    # The spool is emptied only between readers, and only when all of it has been taken.
    ((spooled == taken)) || { [[ ! $reader ]] && ((taken == 0)); } || break
  done
  size=$((${#1} + spooled - taken))
  { printf %s "$1" && copy_bytes "$spool" "$taken" $((spooled - taken)); } >"$piece" || return
  taken=$spooled
  # A busy writer goes on while the caller works on the piece.
  [[ $reader$has_input_ended ]] || ((size < 2 << 20)) || start_reader
}

# copy_bytes FILE OFFSET COUNT
copy_bytes() {
  (($3 == 0)) || dd if="$1" bs=256K skip="$2" count="$3" iflag=skip_bytes,count_bytes status=none
}
