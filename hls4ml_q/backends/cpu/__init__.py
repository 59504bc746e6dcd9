"""The emulator behind `predict` and `trace`: C++ for a processor, made from the layer graph alone."""
