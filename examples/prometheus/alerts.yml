# Alert rules for the output of `slurm-bridge metrics`. Name this file under rule_files in prometheus.yml.
groups:
  - name: slurm-bridge
    rules:
      - alert: SlurmBridgeMetricsAreOld
        expr: time() - slurm_bridge_collected_timestamp_seconds > 1800
        annotations:
          summary: "{{ $labels.site }} has not been read for half an hour"
      - alert: SlurmJobsWaitLong
        expr: slurm_bridge_median_wait_seconds > 4 * 3600
        for: 30m
        annotations:
          summary: "Jobs wait for hours in {{ $labels.partition }}; `slurm-bridge why` says for what"
      - alert: ProjectHoldsMostGpus
        expr: >
          sum by (site, project) (slurm_bridge_project_gpus{state="running"})
          / on (site) group_left sum by (site) (slurm_bridge_gpus) > 0.5
        for: 1h
        annotations:
          summary: "{{ $labels.project }} holds over half the GPUs; `slurm-bridge cancel --all --project` stops it"
      - alert: NodeIsAvoided
        expr: slurm_bridge_bad_nodes > 0
        annotations:
          summary: "Jobs are kept away from {{ $labels.node }}; `slurm-bridge bad-nodes` says why"
      - alert: SuiteHasNoResult
        expr: slurm_bridge_suite_result_age_seconds > 3 * 86400
        annotations:
          summary: "The suite {{ $labels.suite }} has given no result for three days"
