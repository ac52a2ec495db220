"""A trained model on anyone's audio."""
