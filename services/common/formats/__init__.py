"""Users' files other than images: annotations, masks and folders, read and written."""
