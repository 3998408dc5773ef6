"""A barrier method for rows of any sizes, in as much precision as they need. Importing it loads FLINT."""
