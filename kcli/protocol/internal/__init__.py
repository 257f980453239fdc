"""The messages that only kcli's own nodes send to each other."""
