"""The simulation for other people's training: pictures in, the same pictures in bad weather out."""
