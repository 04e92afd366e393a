"""What the state folder holds, and which of it can go."""
