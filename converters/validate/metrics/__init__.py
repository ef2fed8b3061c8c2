"""Has one module for each metric, named as the manifest names it, with a class `Metric`."""
