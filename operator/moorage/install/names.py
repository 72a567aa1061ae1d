"""The names of what is installed."""

NAMESPACE = "moorage-system"
NAME = "moorage"
"""Of the Deployment and its ServiceAccount."""
SECRET_READER = "moorage-secret-reader"
