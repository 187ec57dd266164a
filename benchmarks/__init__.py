"""`make bench`: the product beside its peers, on the same records, broker and database."""
