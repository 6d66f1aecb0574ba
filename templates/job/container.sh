# shellcheck shell=bash
# Containers, through Apptainer (or Singularity) or Pyxis. The caller sets these:
# shellcheck disable=SC2154
#   image         a path on the cluster, or a registry's name for the image
#   root          the bridge's folder, where pulled images are kept
#   work, run     folders that the container sees under their own names
#   image_mounts  optional: more mounts, as SOURCE:TARGET[:ro],...
#   image_launcher  optional: an array with a command to run it through, such as timeout

# run_in_image COMMAND...: replaces this shell with the command, in the image and in the current folder.
run_in_image() {
  local apptainer mounts=$work:$work,$run:$run${image_mounts:+,$image_mounts}
  if [[ $image == /* && ! -e $image ]]; then
    image_failure "the image $image does not exist on $HOSTNAME"
  fi
  apptainer=$(command -v apptainer || command -v singularity) || true
  if [[ $apptainer && $image != *.sqsh ]]; then
    run_in_apptainer "$@"
  elif [[ $(srun --help 2>/dev/null) == *--container-image* ]]; then
    run_in_pyxis "$@"
  fi
  image_failure "$HOSTNAME has neither Apptainer nor Pyxis to run $image; load one in the site's setup"
}

image_failure() {
  printf 'slurm-bridge: %s\n' "$1" >&2
  exit 125
}

# cached_image SUFFIX PULL: sets $file to the image, which `PULL FILE` fetches if need be. A digest names the
# same bytes for ever; a tag is pulled again after a day, and the old copy serves if that fails.
cached_image() {
  file=$image
  [[ $image == /* || $image == ./* ]] && return
  local hash
  hash=$(printf %s "$image" | sha256sum)
  file=$root/images/${hash:0:32}-$(uname -m).$1
  [[ -s $file && $image == *@sha256:* ]] && return
  [[ -s $file ]] && (($(date +%s) - $(stat -c %Y "$file") < 86400)) && return
  local partial=$file.$HOSTNAME.$BASHPID
  mkdir -p "$root/images"
  printf 'slurm-bridge: pulling %s\n' "$image" >&2
  "$2" "$partial" </dev/null >&2 && mv -f "$partial" "$file" && return
  rm -f "$partial"
  [[ -s $file ]] ||
    image_failure "cannot pull $image; if the nodes have no network, name a copy under [images] in the config"
  printf 'slurm-bridge: using the earlier copy of %s\n' "$image" >&2
}

pull_with_apptainer() {
  local source=$image
  [[ $source == *://* || $source == *-archive:* ]] || source=docker://$source
  # Apptainer refuses a name with both a tag and a digest.
  [[ $source =~ ^(.*/[^/:]+):[^/@]+(@sha256:.*)$ ]] && source=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
  "$apptainer" --silent pull --disable-cache "$1" "$source"
}

run_in_apptainer() {
  local file options=(--bind "$mounts" --pwd "$PWD")
  cached_image sif pull_with_apptainer
  if [[ ${SLURM_JOB_GPUS-}${SLURM_STEP_GPUS-}${CUDA_VISIBLE_DEVICES-}${ROCR_VISIBLE_DEVICES-} ]]; then
    if [[ -e /dev/kfd && ! -e /dev/nvidiactl ]]; then options+=(--rocm); else options+=(--nv); fi
  fi
  unset APPTAINER_DOCKER_USERNAME APPTAINER_DOCKER_PASSWORD
  exec "${image_launcher[@]}" "$apptainer" --silent exec "${options[@]}" "$file" "$@"
}

# Enroot puts a "#" between the registry and the image.
enroot_name() {
  local name=${image#docker://}
  [[ $name != *'#'* && $name =~ ^([^/]*[.:][^/]*|localhost)/(.*)$ ]] && name=${BASH_REMATCH[1]}#${BASH_REMATCH[2]}
  printf %s "$name"
}

pull_with_pyxis() {
  srun --nodes=1 --ntasks=1 --container-image="$(enroot_name)" --container-save="$1" true
}

# Enroot's own hook passes the allocated GPUs in, if the image or the job asks for any.
run_in_pyxis() {
  local file
  cached_image sqsh pull_with_pyxis
  [[ ${CUDA_VISIBLE_DEVICES-} ]] && export NVIDIA_VISIBLE_DEVICES=${NVIDIA_VISIBLE_DEVICES:-all} \
    NVIDIA_DRIVER_CAPABILITIES=${NVIDIA_DRIVER_CAPABILITIES:-compute,utility}
  exec "${image_launcher[@]}" srun --nodes=1 --ntasks=1 \
    ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} --export=ALL \
    --container-image="$file" --container-mounts="$mounts" --container-workdir="$PWD" "$@"
}
