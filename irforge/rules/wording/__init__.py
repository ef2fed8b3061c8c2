"""Words for the failures and notes of workers. No key covers these, so rewording one rebuilds nothing."""
