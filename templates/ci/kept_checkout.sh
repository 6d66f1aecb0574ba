# shellcheck shell=bash
# --- A checkout into a workspace that is kept between runs. Only what has changed is copied, and gets the present
# time, so that a build tool does the least work. In the lists, a newline in a name is written as a NUL.

sb_swap_separators() { tr '\0\n' '\n\0'; }

# sb_stamp_files FOLDER: prints "SIZE TIME/NAME" for each name on stdin that is there.
sb_stamp_files() {
  sb_swap_separators | (cd "$1" && xargs -0r stat --printf '%s %y/%n\0' -- 2>/dev/null) | sb_swap_separators | sort
}

sb_names_of() { sed 's|^[^/]*/||' | sort -u; }

# sb_update_checkout SOURCE TARGET
sb_update_checkout() (
  export LC_ALL=C
  notes=$(printf %s "$2" | sha256sum) notes=$sb_home/checkouts/${notes:0:16}
  mkdir -p "$notes" && cd "$notes" && touch names source target || exit
  (cd "$1" && find . -path ./.git -prune -o ! -type d -print0) | sb_swap_separators | sort >names.new
  sb_stamp_files "$1" <names.new >source.new
  comm -23 names names.new | sb_swap_separators | (cd "$2" && xargs -0r rm -rf --) || exit
  { comm -13 source source.new && sb_stamp_files "$2" <names | comm -23 target -; } | sb_names_of |
    comm -12 - names.new | sb_swap_separators >changed
  # A copy that is cut short must not pass for a whole one.
  mv names.new names && : >source && rm -rf "$2/.git" && (cd "$2" && xargs -0r rm -rf --) <changed &&
    TAR_OPTIONS='' tar -c -C "$1" --null -T "$notes/changed" | TAR_OPTIONS='' tar -xpm --no-same-owner -C "$2" &&
    [[ ${PIPESTATUS[0]} == 0 ]] && { [[ ! -e $1/.git ]] || cp -a --reflink=auto "$1/.git" "$2/"; } || exit
  sb_stamp_files "$2" <names >target
  mv source.new source
)
