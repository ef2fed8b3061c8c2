"""What every action runs on: the worker, its protocol, and streams of tensors."""
