"""One module for each engine, imported only by its worker."""
