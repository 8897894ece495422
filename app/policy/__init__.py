"""Pure rules: no database, and no clock of their own."""
