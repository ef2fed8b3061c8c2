"""OpenVINO IR: how a source is converted to it, and quantised."""
