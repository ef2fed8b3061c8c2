"""The MYRIAD blob format. Plain Python with no numpy, so that the host reads blobs with the same code."""
