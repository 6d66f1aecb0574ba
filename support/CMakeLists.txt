find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
bridge_layer(support LIBRARIES OpenSSL::Crypto)
target_include_directories(bridge_support SYSTEM PRIVATE ${XXHASH_INCLUDE})
target_link_libraries(bridge_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
