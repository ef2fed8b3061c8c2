"""Each folder here reads one format of model. The modules beside them are shared by all formats."""
