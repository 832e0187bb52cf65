"""`calibrate`: thresholds for a rate of false alerts, from any site audio and a few verdicts."""
