# Without the action, on a runner that has slurm-bridge installed.
name: GPU test
on: [push, pull_request]

jobs:
  gpu:
    runs-on: self-hosted
    env:
      SLURM_BRIDGE_HOST: ${{ vars.CLUSTER_HOST }}
      SLURM_BRIDGE_KNOWN_HOSTS: ${{ vars.CLUSTER_KNOWN_HOSTS }}
      RUN: gpu-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
      - id: cluster
        env:
          SLURM_BRIDGE_SSH_KEY: ${{ secrets.CLUSTER_SSH_KEY }}
        # With exec, a cancelled workflow's signal reaches the bridge.
        run: |
          exec slurm-bridge submit --run-id "$RUN" -p gpu --gres=gpu:a100:1 --mem=16G --fetch 'result-*.json' \
            --wrap "./bench.sh cuda && echo node=\$SLURMD_NODENAME >>\$GITHUB_OUTPUT"
      - env:
          STATE: ${{ steps.cluster.outputs.state }}
          NODE: ${{ steps.cluster.outputs.node }}
        run: |
          echo "The job $STATE on $NODE"
          cat result-cuda.json
      - name: Cancel the job, in case its step was killed outright
        if: cancelled()
        env:
          SLURM_BRIDGE_SSH_KEY: ${{ secrets.CLUSTER_SSH_KEY }}
        run: slurm-bridge cancel --if-exists "$RUN"
