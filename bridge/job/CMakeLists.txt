bridge_layer(job USES config staging)
