"""Steps of image analysis that sections share."""
