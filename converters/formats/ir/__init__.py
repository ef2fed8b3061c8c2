"""Makes OpenVINO IR of the other formats, quantises it, and reads it as a source."""
