"""Sending a data set to a server, in a way that can be stopped and taken up again."""
