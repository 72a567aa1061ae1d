"""What the release at commit 1031b1a left with its users. Nothing here may be edited to make a test pass."""
