"""What both ends of a secured connection need. It has no sockets."""
