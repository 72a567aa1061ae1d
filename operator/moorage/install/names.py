"""The names of what is installed."""

from moorage.families import probing

NAMESPACE = "moorage-system"
NAME = "moorage"
"""Of the Deployment and its ServiceAccount."""


SECRET_READER = probing.SECRET_READER
