"""Side-by-side measurements. docs/performance.md has the figures."""
