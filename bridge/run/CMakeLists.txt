find_package(SQLite3 REQUIRED)
bridge_layer(run USES config LIBRARIES SQLite::SQLite3)
