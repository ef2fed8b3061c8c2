"""Lists a source's layers, by the names that a cut takes."""
