# shellcheck shell=bash source-path=SCRIPTDIR/..
# For shellcheck alone: all that runs on the login node, as one program.

source ./remote/run_calls.sh
source ./remote/builds.sh
source ./remote/concurrency.sh
source ./remote/pipelines.sh
source ./remote/serve.sh
source ./remote/views.sh
source ./remote/doctor.sh
