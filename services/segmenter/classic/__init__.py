"""The batch paper's candidates, from thresholds and circles."""
