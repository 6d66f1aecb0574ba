find_package(tomlplusplus REQUIRED)
bridge_layer(config USES schedulers transfer LIBRARIES tomlplusplus::tomlplusplus)
