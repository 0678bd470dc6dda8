"""Export to MCAP and ROS bags. A log is copied, and any other recording is converted."""
