"""The same as `clearway bench`."""

if __name__ == "__main__":  # Each measurement's process imports this file again.
    from _launch import launch

    launch("bench")
