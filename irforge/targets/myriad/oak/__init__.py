"""What a MYRIAD target does for an OAK camera, each part on an option of its own."""
