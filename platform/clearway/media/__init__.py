"""Reading and writing photos, depth maps and video."""
