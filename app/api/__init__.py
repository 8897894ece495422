"""The HTTP routes. Each one names the permission it needs in its signature."""
