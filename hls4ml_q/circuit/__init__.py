"""A layer graph as one fixed-latency circuit, in which every element has its own range and its own logic."""
