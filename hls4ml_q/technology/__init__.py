"""FPGA families, parts and boards as data: cells, memories, multipliers, delays and tool commands."""
