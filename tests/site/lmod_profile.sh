# shellcheck shell=bash
# Like OpenHPC's, this profile expects a job to inherit Lmod from the shell that submitted it.
# The machine's own profile may have set up another.
unset module ml BASH_ENV MODULEPATH
[[ -z ${SLURM_NODELIST-} ]] || return 0
export MODULEPATH=$HOME/modules BASH_ENV=/usr/share/lmod/lmod/init/bash
# shellcheck source=/dev/null
source "$BASH_ENV"
