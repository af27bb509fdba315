"""The stages of the forecast: baseline run rate, T′ model, segment ensemble, T mapper and intervals."""
