"""Turns outcomes into words and pages, and command lines into builds."""
