"""3D Maze."""
