"""An engine as Verilog for other people's designs, with a testbench and a data sheet."""
