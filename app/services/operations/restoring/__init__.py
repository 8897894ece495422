"""What a restore does so that nobody gets back a right that they had lost since the backup."""
