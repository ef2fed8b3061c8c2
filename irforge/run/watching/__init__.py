"""`irforge watch`: what to wait for, and workers that stay warm."""
