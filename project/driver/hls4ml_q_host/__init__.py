"""What runs on the host, beside the hardware. It needs NumPy alone, as it is copied next to each board driver."""
