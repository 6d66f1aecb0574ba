bridge_layer(serve USES run LIBRARIES OpenSSL::Crypto)
