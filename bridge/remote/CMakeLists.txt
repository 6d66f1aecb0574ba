bridge_layer(remote USES engine)
