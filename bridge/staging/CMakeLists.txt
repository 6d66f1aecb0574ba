bridge_layer(staging USES git transfer)
