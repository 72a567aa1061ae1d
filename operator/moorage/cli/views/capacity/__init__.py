"""What `moorage capacity` prints, with one file for each format."""
