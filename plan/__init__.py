"""How a design is laid onto hardware: lanes, memory images, cycle counts and estimates."""
