"""What a design is and exactly what it computes, in numpy alone."""
