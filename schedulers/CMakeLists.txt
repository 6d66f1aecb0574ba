bridge_layer(schedulers USES support EXCLUDE "/libslurm/")
add_subdirectory(libslurm)
