steps:
  - label: Build
    command: ./build.sh
    artifact_paths: dist/*
    agents: [queue=build]

  - wait

  - label: Measure on {{matrix}}
    matrix: [a100, npu]
    commands:
      - buildkite-agent artifact download dist/bench . --step Build
      - sh dist/bench native | tee "$$SLURMD_NODENAME.row"
    artifact_paths: "*.row"
    timeout_in_minutes: 10
    agents:
      device: "{{matrix}}"

  - wait

  - label: Report
    commands:
      - buildkite-agent artifact download '*.row' .
      - printf '| Node | Backend | Time |\n|---|---|---|\n' | cat - *.row | buildkite-agent annotate --context results
    agents: [queue=build]

  - block: Publish
    branches: main
