# shellcheck shell=bash disable=SC2015
# --- The checkout. A bridge sends the repository with the job; without one it is cloned from $SB_REPOSITORY.

# sb_clone FOLDER COMMIT DEPTH SUBMODULES
sb_clone() {
  local options=("--depth=$3") refs=()
  if [[ ! -e $sb_repository/.git ]]; then
    mkdir -p "$1" && tar -c -C "$sb_repository" --exclude-tag-all=.slurm-bridge-store . | tar -x -C "$1"
    return
  fi
  (($3 > 0)) || options=() refs=('+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*')
  git init --quiet --template= "$1" && git -C "$1" remote add origin "$sb_repository" &&
    git -C "$1" fetch --quiet --update-shallow "${options[@]}" \
      --upload-pack='GIT_NO_LAZY_FETCH=0 git -c uploadpack.allowAnySHA1InWant=true upload-pack' origin "$2" "${refs[@]}" &&
    git -C "$1" checkout --quiet --detach "$2" || return
  [[ $4 == false ]] || git -C "$1" submodule update --quiet --init --recursive
}

sb_refuse_lfs_pointers() {
  local found
  found=$(cd "$1" && find . -name .git -prune -o -type f -size -400c \
    -exec grep -l '^version https://git-lfs.github.com/spec/' {} + | head -n 1)
  [[ ! $found ]] || sb_error "${found#./} is a Git LFS pointer; install git-lfs, and run 'git lfs pull' in $sb_repository"
}

# sb_replace_checkout SOURCE TARGET CLEAN MAY_MOVE
sb_replace_checkout() {
  if [[ ${3,,} == false && -d $2/.git ]]; then
    rm -rf "$2/.git"
  else
    find "$2" -mindepth 1 -delete
  fi || return
  if [[ $4 == true && ! $(ls -A "$2") ]]; then
    find "$1" -mindepth 1 -maxdepth 1 -exec mv -t "$2" {} +
  else
    cp -a --reflink=auto --remove-destination "$1/." "$2"
  fi
}

# sb_checkout SOURCE COMMIT DEPTH SUBMODULES REF FOLDER CLEAN NEEDS_LFS IS_LAST_USE
sb_checkout() {
  local source=$sb_home/sources/$1 target
  target=$(realpath -m -- "${6:-.}")
  [[ $target/ == "$(realpath "$sb_workspace")"/* ]] || sb_error "the path $6 is not inside the workspace" || return
  if [[ ! $sb_mailbox && ! -d $source ]]; then
    sb_clone "$source" "$2" "$3" "$4" && { [[ $8 != true ]] || sb_refuse_lfs_pointers "$source"; } || return
  fi
  mkdir -p "$target" "$source" || return
  if [[ $sb_is_kept ]]; then
    sb_update_checkout "$source" "$target"
  else
    sb_replace_checkout "$source" "$target" "$7" "$9"
  fi || return
  # The index was made on another machine, so its times say that every file has changed.
  [[ ! -d $target/.git ]] || git -C "$target" update-index -q --refresh >/dev/null 2>&1
  sb_set "$sb_id.outputs.commit" "$2" "$sb_id.outputs.ref" "$5"
  echo "checked out $2"
}

# sb_checkout_late NUMBER FOLDER CLEAN [INPUT VALUE]...: for inputs that the job has worked out. The first four are
# the repository, the ref, the depth and the submodules.
sb_checkout_late() {
  local source=late-$1 commit
  rm -rf "$sb_home/sources/$source"
  if [[ $sb_mailbox ]]; then
    commit=$(printf '%s\0' checkout "$1" "${@:4}" | sb_request ask) && mkdir -p "$sb_home/sources/$source" &&
      sb_tar -xmf "$sb_mailbox/$source.tar" -C "$sb_home/sources/$source" --no-same-owner || return
    rm -f "$sb_mailbox/$source.tar"
  else
    [[ ! $5 || ${5,,} == "${GITHUB_REPOSITORY,,}" ]] || sb_error "only 'slurm-bridge ci run' can fetch $5" || return
    commit=$(git -C "$sb_repository" rev-parse --verify --quiet "${7:-$GITHUB_SHA}^{commit}") ||
      sb_error "$sb_repository has no branch, tag or commit $7" || return
  fi
  sb_checkout "$source" "$commit" "${9:-1}" "${11:-false}" "$7" "$2" "$3" false true
}

# sb_copy_sources FOLDER: without a bridge, other repositories are where `ci convert` has put them.
sb_copy_sources() {
  ((sb_allocation > 1)) || (cd "$sb_repository" && cp -a --reflink=auto "${SB_SOURCES:-$1}/." "$sb_home")
}
