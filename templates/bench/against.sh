# shellcheck shell=bash disable=SC2154
# Follows sides.sh. Builds both commits and runs them in turn. Any failure ends the job.

in_side old build_side && in_side new build_side || exit
for ((round = 1; round <= rounds; ++round)); do
  for side in $(order_of_round "$round"); do
    in_side "$side" measure "$top/rounds/$side/$round" || exit
  done
done
