bridge_layer(schedulers USES support EXCLUDE "/libslurm/")
