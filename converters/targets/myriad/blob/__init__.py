"""Read the MYRIAD blob format. This is plain Python with no numpy, so that the host can use the same code."""
