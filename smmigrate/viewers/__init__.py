"""Open traces in the viewer that suits them, on loopback only."""
