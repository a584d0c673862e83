"""The cluster ensemble paper's study: its printed values, and our tables and figures."""
