"""The source frameworks, whose outputs a conversion must reproduce."""
