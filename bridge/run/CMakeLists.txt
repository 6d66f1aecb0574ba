bridge_layer(run USES remote history)
