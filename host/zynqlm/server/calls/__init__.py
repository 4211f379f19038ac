"""Tool calls: the forms in which models write them, and how each is read and enforced."""
