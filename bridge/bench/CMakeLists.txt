bridge_layer(bench USES run results)
