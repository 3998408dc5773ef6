"""NEWTON for a ridge on sparse or wide rows, which it only multiplies by vectors."""
