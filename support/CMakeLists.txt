bridge_layer(support LIBRARIES OpenSSL::Crypto)
target_link_libraries(bridge_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
