"""The analyst's one door to torch and the engine. It is imported only for images, or for a network."""
