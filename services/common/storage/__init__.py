"""What all services store: blobs, image records and metrics."""
