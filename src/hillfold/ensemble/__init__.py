"""The mathematics of the classifier: arrays in, arrays out."""
