name: Benchmark
on:
  push:
  workflow_dispatch:
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
      - run: ./build.sh
      - uses: actions/upload-artifact@v4
        with:
          name: program
          path: dist
  measure:
    needs: build
    runs-on: cluster
    strategy:
      matrix:
        gpu: [a100, titanrtx]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: program
          path: dist
      - uses: ./.github/actions/measure
        with:
          backend: cuda
          slurm-options: --gres=gpu:${{ matrix.gpu }}:1 --mem=4G
      - uses: ./.github/actions/measure
        with:
          backend: opencl
          slurm-options: --gres=gpu:${{ matrix.gpu }}:1 --mem=8G
      - uses: actions/upload-artifact@v4
        with:
          name: rows-${{ matrix.gpu }}
          path: "*.row"
  report:
    needs: measure
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: rows-*
      - run: printf '| Node | Backend | Time |\n|---|---|---|\n' | cat - rows-*/* >>"$GITHUB_STEP_SUMMARY"
