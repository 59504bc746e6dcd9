"""A layer graph as tiles, buffers and a program for one shared pipeline, with its cycles and costs."""
