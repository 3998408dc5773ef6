"""`Program`, and what a quantity and a method must supply to it."""
