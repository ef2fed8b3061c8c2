"""Work on OpenVINO models that does not depend on who converted them."""
