"""What fitting the detector and training classifiers share."""
