"""Release bundles: what goes into one, how it is packed and signed, and how it is checked."""
