"""NEWTON in more precision, for what doubles cannot settle. It works on the exact checker's problem."""
