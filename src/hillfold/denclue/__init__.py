"""The mathematics of clustering: arrays in, arrays out."""
