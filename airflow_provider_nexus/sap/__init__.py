"""Reading SAP tables: transports, dictionary, conditions, paging and decoding."""
