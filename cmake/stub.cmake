# The stub is built with the platform.
