"""Reading tables, the run store and the model file."""
