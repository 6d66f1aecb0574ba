bridge_layer(git USES support)
