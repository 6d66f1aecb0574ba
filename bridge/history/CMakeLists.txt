find_package(SQLite3 REQUIRED)
bridge_layer(history USES job LIBRARIES SQLite::SQLite3)
