"""Runs Caffe nets in cortado and in OpenCV's dnn module, and compares the results."""
