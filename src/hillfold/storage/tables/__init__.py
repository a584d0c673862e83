"""Reading people's tables and writing results.

A table is read in three steps: `source.open_source` finds the header and samples the cells,
`selection` decides what each column holds and which are features, and `table.load` converts them.
"""
