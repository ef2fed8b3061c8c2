"""The commands that irforge adds to doit's own, one module each."""
