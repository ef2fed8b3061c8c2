"""What OpenVINO's TFLite front end lacks: cuts, and rules for some operations."""
