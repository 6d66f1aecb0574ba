# shellcheck shell=bash
# --- SSH keys. They go into the job's own folder, and ssh, scp and sftp are wrapped to read the config there.

# sb_install_ssh_key KEY NAME KNOWN_HOSTS CONFIG
sb_install_ssh_key() {
  local folder=$sb_private/ssh program key config
  [[ $1 == *[![:space:]]* ]] || sb_error 'the SSH key is empty; pass its secret with --secret' || return
  [[ $2 =~ ^[[:alnum:]_.-]+$ ]] || sb_error "'$2' cannot be a key's name" || return
  mkdir -p "$folder"/{bin,keys} || return
  (umask 077 && printf '%s\n' "${1//$'\r'/}" >"$folder/keys/$2") || return
  [[ $3 == unnecessary ]] || printf '%s\n' "${3//$'\r'/}" >>"$folder/known_hosts" || return
  key=\"${folder//%/%%}/keys/$2\" config=${4//"~/.ssh/$2"/"$key"}
  printf '%s\n' "$config" >>"$folder/given" || return
  {
    cat "$folder/given"
    echo 'Host *'
    for key in "$folder"/keys/*; do echo "IdentityFile \"${key//%/%%}\""; done
    echo "UserKnownHostsFile \"${folder//%/%%}/known_hosts\" ~/.ssh/known_hosts"
    printf '%s\n' 'UpdateHostKeys no' 'Include ~/.ssh/config /etc/ssh/ssh_config'
  } >"$folder/config" || return
  for program in ssh scp sftp; do
    cat >"$folder/bin/$program" <<'END' && chmod +x "$folder/bin/$program" || return
#!/bin/sh
bin=${0%/*} rest=${PATH#*"$bin":}
PATH=${PATH%%"$bin":*}$rest exec "${0##*/}" -F "$bin/../config" "$@"
END
  done
  [[ ${sb[path]-} == *"$folder/bin:"* ]] || sb[path]=$folder/bin:${sb[path]-}
  echo "installed the SSH key $2 for this job"
}
