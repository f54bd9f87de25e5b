"""Each kind of feature, and the bank that holds them."""
