"""Models on Bedrock, Vertex and Azure: the usual wire formats, at other addresses and with other auth."""
