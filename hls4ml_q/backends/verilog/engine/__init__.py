"""An engine's RTL, and its program as bytes."""
