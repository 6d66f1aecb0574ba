bridge_layer(engine USES job)
