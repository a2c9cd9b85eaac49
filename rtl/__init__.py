"""Amaranth components, the engines that are made of them, and their Verilog."""
