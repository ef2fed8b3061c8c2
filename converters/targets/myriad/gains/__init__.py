"""Give each channel of a blob's accelerator layers the gain that suits the device's arithmetic."""
