"""Boards that need only open tools: their top, its bitstream, programming, and a virtual board."""
