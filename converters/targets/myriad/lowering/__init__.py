"""Rewrite today's IR as the version 10 that the MYRIAD compiler reads."""
