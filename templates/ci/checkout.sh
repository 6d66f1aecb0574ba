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

# sb_checkout SOURCE COMMIT DEPTH SUBMODULES REF FOLDER CLEAN NEEDS_LFS IS_LAST_USE
sb_checkout() {
  local source=$sb_home/sources/$1 target
  target=$(realpath -m -- "${6:-.}")
  [[ $target/ == "$(realpath "$sb_workspace")"/* ]] || sb_error "the path $6 is not inside the workspace" || return
  if [[ ! $sb_mailbox && ! -d $source ]]; then
    sb_clone "$source" "$2" "$3" "$4" && { [[ $8 != true ]] || sb_refuse_lfs_pointers "$source"; } || return
  fi
  mkdir -p "$target" "$source" || return
  if [[ ${7,,} == false && -d $target/.git ]]; then
    rm -rf "$target/.git"
  else
    find "$target" -mindepth 1 -delete
  fi || return
  if [[ $9 == true && ! $(ls -A "$target") ]]; then
    find "$source" -mindepth 1 -maxdepth 1 -exec mv -t "$target" {} +
  else
    cp -a --reflink=auto --remove-destination "$source/." "$target"
  fi || return
  # The index was made on another machine, so its times say that every file has changed.
  [[ ! -d $target/.git ]] || git -C "$target" update-index -q --refresh >/dev/null 2>&1
  sb_set "$sb_id.outputs.commit" "$2" "$sb_id.outputs.ref" "$5"
  echo "checked out $2"
}
