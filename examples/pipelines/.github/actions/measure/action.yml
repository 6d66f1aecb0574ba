name: Measure
description: Time one backend
inputs:
  backend:
    description: The backend to time
    required: true
  slurm-options:
    description: The allocation that these steps get
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        BACKEND: ${{ inputs.backend }}
      run: sh dist/bench "$BACKEND" | tee "$BACKEND.row"
