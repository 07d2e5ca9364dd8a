"""Road segments, their features and their graph."""
