"""Cases for the rules of normalisation, masks and detection."""
