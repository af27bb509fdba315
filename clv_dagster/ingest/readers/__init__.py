"""Readers, each of which loads one kind of source into the temporary view `cells`."""
