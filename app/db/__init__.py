"""Tables, connections and encryption at rest."""
