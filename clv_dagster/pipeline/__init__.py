"""The one graph, the one executor, and the Python steps between the warehouse and `modeling`."""
