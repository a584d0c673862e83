"""Graph building, planning, resume and progress."""
