"""People known only to CompreFace clients. They open no door, and calibrate none."""
