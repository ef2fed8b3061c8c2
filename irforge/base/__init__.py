"""Files, errors and hashing: what every layer may use."""
