bridge_layer(sandbox USES config templates support)
