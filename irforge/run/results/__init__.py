"""What a run found out about each artifact: for ranking candidates, comparing revisions and releasing."""
