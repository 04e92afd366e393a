"""From a camera's recordings to examples to train on: frames, sorting, the view, examples."""
