"""Each folder here finds and checks the files of one format of model."""
